// bench/figures.hpp: times, percentiles, and the line that says what they were measured on.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <stdexcept>
#include <thread>
#include <vector>

#include "tests/support/servers.hpp"

namespace tmd::bench {

using Clock = std::chrono::steady_clock;

inline double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

// By nearest rank, so it is always a value that was measured.
inline double percentile(std::vector<double> values, int percent) {
  if (values.empty()) throw std::runtime_error("nothing was measured; allow more time");
  std::ranges::sort(values);
  return values[(values.size() * percent + 99) / 100 - 1];
}

inline double median(const std::vector<double>& values) { return percentile(values, 50); }

inline const char* name_of(const test::MysqlServer& server) {
  return server.is_mariadb() ? "MariaDB" : "MySQL";
}

inline void print_setting(const test::PostgresServer& postgres, const test::MysqlServer& mysql) {
  fmt::print("PostgreSQL {} and {} {} over loopback TCP, all durable, on {} cores.\n",
             postgres.exec("SHOW server_version")[0][0], name_of(mysql), mysql.version(),
             std::thread::hardware_concurrency());
}

}  // namespace tmd::bench
