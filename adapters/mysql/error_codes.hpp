// adapters/mysql/error_codes.hpp: the servers' error numbers that tmd tells apart.
#pragma once

namespace tmd::mysql {

enum ErrorCode {
  kSnapshotConflict = 1020,
  kServerShutdown = 1053,
  kUnknownThread = 1094,
  kTableAccessDenied = 1142,
  kNoSuchTable = 1146,
  kLockWaitTimeout = 1205,
  kDeadlock = 1213,
  kReadOnlyServer = 1290,
  kNoSuchSavepoint = 1305,
  kUnknownXid = 1397,
  kWrongXaState = 1399,
  kWorkOutsideXa = 1400,
  kXaRolledBack = 1402,
  kTransactionInProgress = 1568,
  kXaTimedOut = 1613,
  kXaDeadlocked = 1614,
  kConnectionKilled = 1927,
  kLockNotAvailable = 3572,
  kIdleDisconnect = 4031,
};

}  // namespace tmd::mysql
