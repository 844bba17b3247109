#include "adapters/mysql/trx_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tmd::mysql {
namespace {

constexpr std::chrono::milliseconds kTrxCacheLife{110};

}  // namespace

TrxTable::Reading TrxTable::read(std::string_view columns, std::string_view join,
                                 std::string_view condition) {
  const auto nonce = random_();
  database_.query("START TRANSACTION WITH CONSISTENT SNAPSHOT");
  Reading reading{database_.attempt(fmt::format(
      "SELECT IF(trx_mysql_thread_id = CONNECTION_ID(), trx_query LIKE '%<{}>%', 'other'), {} "
      "FROM information_schema.innodb_trx {} WHERE trx_mysql_thread_id = CONNECTION_ID() OR ({})",
      nonce, columns, join, condition))};
  database_.query("COMMIT");
  for (std::vector<std::string>& row : std::exchange(reading.result.rows, {})) {
    reading.fresh = reading.fresh || row.at(0) == "1";
    if (row[0] == "other") reading.result.rows.emplace_back(row.begin() + 1, row.end());
  }

  // Two readers in step would keep the cache stale for each other.
  const std::chrono::milliseconds stagger(reading.fresh ? 0 : nonce % kTrxCacheLife.count());
  readable_at_ = Clock::now() + kTrxCacheLife + stagger;
  return reading;
}

void TrxTable::touched() { readable_at_ = std::max(readable_at_, Clock::now() + kTrxCacheLife); }

}  // namespace tmd::mysql
