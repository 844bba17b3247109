// bench/runner.hpp: puts a load on one way of making transfers, and times their commits.
#pragma once

#include <chrono>
#include <functional>
#include <vector>

#include "bench/arena.hpp"

namespace tmd::bench {

struct Load {
  int clients = 1;
  int rows = kRows;  // each transfer picks one of the first so many
  std::chrono::milliseconds length{};

  // Under load it is as long as tmd takes to verify and prune a witness. So a contender is measured
  // with its own background work, and without that of the one before it.
  std::chrono::milliseconds warm_up() const {
    return std::chrono::milliseconds(clients > 1 ? 750 : 250);
  }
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
