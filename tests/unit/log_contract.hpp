// What the protocol needs of every xa::Log. A backend joins with
//   INSTANTIATE_TEST_SUITE_P(Name, LogContract, testing::Values(&make_its_storage));
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <gtest/gtest.h>

#include "xa/log.hpp"

namespace tmd::test {

// An empty place for one log, which is cleared away with this object.
class LogStorage {
 public:
  virtual ~LogStorage() = default;
  virtual std::unique_ptr<xa::Log> open() = 0;
};

using LogStorageFactory = std::unique_ptr<LogStorage> (*)();

class LogContract : public testing::TestWithParam<LogStorageFactory> {
 protected:
  xa::LogState restart();
  xa::Lookup find(const xa::TxId& id) { return log_->find({&id, 1}); }

  std::unique_ptr<LogStorage> storage_ = GetParam()();
  std::unique_ptr<xa::Log> log_;
  xa::LogState first_ = restart();
};

inline xa::Time at_ms(std::int64_t milliseconds) { return xa::Time(xa::Duration(milliseconds)); }

// A commit on two databases.
xa::Decision transfer(xa::LogId log, std::int64_t begun, std::optional<std::int64_t> finished = {});

// An operator's abort, at as many seconds as its sequence.
xa::AuditEntry audit_entry(std::uint64_t sequence);

}  // namespace tmd::test
