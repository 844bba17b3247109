// adapters/mysql/error_codes.hpp: the servers' error numbers that tmd tells apart.
#pragma once

namespace tmd::mysql {

enum ErrorCode {
  kSnapshotConflict = 1020,
  kAmbiguousColumn = 1052,
  kServerShutdown = 1053,
  kDuplicateKey = 1062,
  kUnknownThread = 1094,
  kTableAccessDenied = 1142,
  kNoSuchTable = 1146,
  kLockWaitTimeout = 1205,
  kWrongArguments = 1210,
  kDeadlock = 1213,
  kDataTruncated = 1265,
  kReadOnlyServer = 1290,
  kNoSuchSavepoint = 1305,
  kNoDefault = 1364,
  kWrongValue = 1366,
  kUnknownXid = 1397,
  kWrongXaState = 1399,
  kWorkOutsideXa = 1400,
  kXaRolledBack = 1402,
  kTransactionInProgress = 1568,
  kXaTimedOut = 1613,
  kXaDeadlocked = 1614,
  kSignalled = 1644,
  kConnectionKilled = 1927,
  kLockNotAvailable = 3572,
  kCheckFailed = 3819,
  kIdleDisconnect = 4031,
};

}  // namespace tmd::mysql
