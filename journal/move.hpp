// journal/move.hpp: moves a log from one backend to another, with all that it holds.
//
// Invariant: at most one of the two copies is trusted at any time, and a daemon decides nothing
// with the other. The new one is distrusted until the old one is, so a move that was cut short
// anywhere can be run again.
//
// Tested by tests/database/etcd/move_test.cpp.
#pragma once

#include <string>

#include "journal/backup.hpp"
#include "journal/movable_log.hpp"

namespace tmd::journal {

struct Home {
  MovableLog& log;  // not started yet
  std::string name;
};

// The target must be unused, or what a move has left behind. Throws xa::Problem.
BackupSummary move_log(const Home& from, const Home& to, const Restorer& mover, xa::Time now);

// Whether it was never used, or has been moved away.
bool is_vacant(const xa::LogState& state);

}  // namespace tmd::journal
