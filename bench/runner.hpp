// bench/runner.hpp: puts a load on one way of making transfers, and times their commits.
#pragma once

#include <chrono>
#include <functional>
#include <vector>

#include "bench/arena.hpp"

namespace tmd::bench {

// Longer than tmd takes to verify a witness. So a contender is measured with its own background
// work.
inline constexpr std::chrono::milliseconds kWarmUp{250};

struct Load {
  int clients = 1;
  int rows = kRows;  // each transfer picks one of the first so many
  std::chrono::milliseconds length{};
};

// Returns how many milliseconds the commit took, for each transfer that ended in the `length`
// after the warm-up.
using Runner = std::function<std::vector<double>(const Load&)>;

// Makes one transfer, and returns how many milliseconds its commit took.
using Method = std::function<double(int row)>;

// Each client is a thread, and keeps the method that `equip` gives it on first use.
Runner threads(std::function<Method(int client)> equip);

// The clients are in another process, which lives as long as the runner. It gets the arena's
// environment, ORDERS_URL and STOCK_URL. For each line "CLIENTS ROWS WARM_UP_MS LENGTH_MS" on its
// standard input, it prints one line with the times that a Runner returns, separated by spaces.
Runner outsider(const Arena& arena, test::Command command);

}  // namespace tmd::bench
