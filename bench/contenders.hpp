// bench/contenders.hpp: the ways to make a transfer that bench/transfer.cpp compares.
//
// A transfer updates one row of "accounts" in each database, by plain-text SQL. Each client has one
// connection to each.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "tests/support/sessions.hpp"

namespace tmd::bench {

inline constexpr int kRows = 100'000;

// Longer than tmd takes to verify and prune a witness. So a contender is measured with its own
// background work, and without that of the one before it.
inline constexpr std::chrono::milliseconds kWarmUp{250};

struct Load {
  int clients = 1;
  int rows = kRows;  // each transfer picks one of the first so many
  std::chrono::milliseconds length{};
};

struct Measurement {
  double commit_ms = 0;  // the median
  double per_second = 0;
};

// One that lives in another process only has to turn a Load into a Measurement, too.
struct Contender {
  std::string name;
  std::string yardstick;  // the contender that it is compared with
  std::function<Measurement(const Load&)> run;
};

struct Arena {
  test::Address orders;
  test::Address stock;

  // Both daemons have the resources "orders" and "stock". The first also has "orders_last" and
  // "stock_last", with prepare = false.
  std::filesystem::path overlapped_socket;
  std::filesystem::path classic_socket;
};

std::vector<Contender> contenders(const Arena& arena);

}  // namespace tmd::bench
