// bench/methods.hpp: ways to make a transfer from C++, on the arena's desks.
#pragma once

#include <string>

#include <tmd/client.hpp>

#include "bench/runner.hpp"

namespace tmd::bench {

Runner one_plain_commit(Arena& arena);  // on PostgreSQL
Runner two_plain_commits(Arena& arena);

// Parallel prepare and parallel commit by hand, with no log, no daemon and no recovery.
Runner the_limit(Arena& arena);

// The same with tmd's statements: its witnesses, locks and guards. Nothing prunes while it is
// timed.
Runner statements_alone(Arena& arena);

struct Route {
  std::string orders = "orders";
  std::string stock = "stock";  // empty for a transaction with one branch
  Until until = Until::Visible;
};

Runner through_tmd(Arena& arena, const Client& client, const Route& route = {});

// Commits, finishes, and returns how many milliseconds the first of these took.
double timed_commit(Transaction& tx, Until until = Until::Visible);

}  // namespace tmd::bench
