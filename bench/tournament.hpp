// bench/tournament.hpp: contenders side by side.
//
// A machine's speed drifts, so they take turns in short rounds. Each ratio is taken within a round,
// and a table has the median over the rounds.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/runner.hpp"

namespace tmd::bench {

struct Rules {
  int rounds = 5;
  int slice_ms = 1000;
  std::vector<Disk> disks{Disk::Local, Disk::Slow};
  std::string contenders;  // a regular expression that picks them by name
  std::string contests;    // the same
};

struct Contender {
  std::string name;

  // Called only if it takes part. Where several have one name, the best in each contest stands.
  std::function<Runner()> enter;

  bool yardstick = false;  // the others are compared with it
};

enum class Figure { CommitP50, CommitP99, PerSecond };

struct Contest {
  std::string name;
  Figure figure;
  int clients;
  int rows = kRows;
};

inline const Contest kLatency{"1 client", Figure::CommitP50, 1};
inline const Contest kHotRow{"8 clients on one row", Figure::PerSecond, 8, 1};
inline const Contest kThroughput{"32 clients", Figure::PerSecond, 32};

// For each disk: sets up an arena, and prints a Markdown table for each contest.
void tournament(const Rules& rules, const std::vector<Contest>& contests,
                const std::function<std::vector<Contender>(Arena&)>& field);

}  // namespace tmd::bench
