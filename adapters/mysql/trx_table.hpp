// adapters/mysql/trx_table.hpp: information_schema.innodb_trx, which is a cache.
//
// The server refreshes it, and the tables of lock waits with it, only when nobody has read any of
// them for 100 ms. So a reading is fresh only if it shows the very statement that made it.
#pragma once

#include <chrono>
#include <random>
#include <string_view>

#include "adapters/common/sql_resource.hpp"

namespace tmd::mysql {

class TrxTable {
 public:
  using Clock = std::chrono::steady_clock;

  struct Reading {
    Result result;  // without the reader's own transaction
    bool fresh = false;
  };

  explicit TrxTable(adapters::SqlResource& database) : database_(database) {}

  // A reading before then would be stale, and keep the table stale for longer.
  Clock::time_point readable_at() const { return readable_at_; }

  Reading read(std::string_view columns, std::string_view join, std::string_view condition);

  // One of the tables that share the cache was read.
  void touched();

 private:
  adapters::SqlResource& database_;
  Clock::time_point readable_at_;
  std::minstd_rand random_{std::random_device{}()};
};

}  // namespace tmd::mysql
