// tests/database/crash/steps.hpp: every step of every commit path, as points on a client's wires.
#pragma once

#include <string>
#include <vector>

#include "tests/chaos/clerk.hpp"

namespace tmd::test {

// A client's three connections.
enum class Wire { Orders, Stock, Daemon };

// Where the traffic on one wire is held up.
struct Stop {
  enum class Held {
    Request,
    Reply,
    ByDaemon,  // the request arrives, and the daemon itself stands still
  };
  enum class Shows { Nothing, Prepared, Committed };

  Wire wire;
  Held held;
  std::string request;           // a part of it
  Shows shows = Shows::Nothing;  // what the wire's database then has of the branch
};

struct Step {
  enum class Standing {
    Working,    // commit() has not been called
    Undecided,  // the daemon has not been asked, or a last resource has yet to commit
    Deciding,   // it may go either way
    Committed,  // no fault can undo it
    Refused,    // no fault can commit it
  };

  std::string name;
  Standing standing;
  std::vector<Stop> stops;
};

// Which daemon a client talks to.
enum class Manager { Overlapping, Classic, WithStalledLog };

struct Path {
  std::string name;
  Manager manager;
  Errand errand;
  std::vector<Step> steps;
};

std::vector<Path> all_paths();

// The reply to the application's last statement.
Stop end_of_work(const Route& route);

}  // namespace tmd::test
