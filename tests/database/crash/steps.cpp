#include "tests/database/crash/steps.hpp"

#include <fmt/format.h>

#include "xa/wire.hpp"

namespace tmd::test {
namespace {

using enum Manager;
using enum Step::Standing;
using enum Stop::Held;
using Shows = Stop::Shows;
using Steps = std::vector<Step>;

// A statement of the protocol, and what it makes of a branch.
struct Statement {
  const char* name;
  const char* on_orders;
  const char* on_stock;
  Shows before;
  Shows after;

  Stop stop(Wire wire, Stop::Held held) const {
    return {wire, held, wire == Wire::Orders ? on_orders : on_stock,
            held == Request ? before : after};
  }

  std::string describe(Wire wire, Stop::Held held) const {
    return fmt::format("{} {} on {}", held == Request ? "before" : "after", name,
                       wire == Wire::Orders ? "orders" : "stock");
  }
};

constexpr Statement kStart{"start", "BEGIN", "XA START", Shows::Nothing, Shows::Nothing};
constexpr Statement kPrepare{"prepare", "PREPARE TRANSACTION", "XA PREPARE", Shows::Nothing,
                             Shows::Prepared};
constexpr Statement kCommit{"commit", "COMMIT PREPARED", "XA COMMIT", Shows::Prepared,
                            Shows::Committed};
constexpr Statement kCommitAlone{"one-phase commit", "; COMMIT", "ONE PHASE", Shows::Nothing,
                                 Shows::Committed};
constexpr Statement kRollback{"rollback", "ROLLBACK", "XA ROLLBACK", Shows::Prepared,
                              Shows::Nothing};

Stop frame(const xa::Request& request, Stop::Held held) {
  Stop stop{Wire::Daemon, held};
  xa::append_frame(stop.request, xa::encode(request));
  return stop;
}

Steps operator+(Steps first, const Steps& then) {
  first.insert(first.end(), then.begin(), then.end());
  return first;
}

Steps around(const Statement& statement, Wire wire, Step::Standing before, Step::Standing after) {
  return {{statement.describe(wire, Request), before, {statement.stop(wire, Request)}},
          {statement.describe(wire, Reply), after, {statement.stop(wire, Reply)}}};
}

// The statement goes to both databases at once, so either may be ahead.
Steps around_both(const Statement& statement, Step::Standing standing) {
  Steps steps;
  for (const Step& orders : around(statement, Wire::Orders, standing, standing)) {
    for (const Step& stock : around(statement, Wire::Stock, standing, standing)) {
      steps.push_back(
          {orders.name + ", " + stock.name, standing, {orders.stops[0], stock.stops[0]}});
    }
  }
  return steps;
}

Steps worked(const Route& route) { return {{"after the work", Working, {end_of_work(route)}}}; }

// The client does not wait for the intent to arrive.
Steps late_intent(const std::vector<Wire>& voters) {
  Step step{"prepared before the intent", Undecided, {frame(xa::Intent{}, Request)}};
  for (const Wire wire : voters) step.stops.push_back(kPrepare.stop(wire, Reply));
  return {step};
}

Steps asking(Step::Standing once_granted) {
  return {{"before the request to commit", Undecided, {frame(xa::Commit{}, Request)}},
          {"after the grant", once_granted, {frame(xa::Commit{}, Reply)}}};
}

Steps releasing() {
  return {{"before the release", Committed, {frame(xa::Release{Outcome::Committed}, Request)}}};
}

Steps phase_two() { return around_both(kCommit, Committed) + releasing(); }

Steps both_phases(const Route& route) {
  return worked(route) + around_both(kPrepare, Undecided) + asking(Committed) + phase_two();
}

Path one_phase(const Route& route, Wire writer) {
  return {std::string(route.name),
          Overlapping,
          {&route},
          worked(route) + around(kCommitAlone, writer, Undecided, Committed) + releasing()};
}

Path last_resource(const Route& route, Wire last, Wire other) {
  return {std::string(route.name),
          Overlapping,
          {&route},
          worked(route) + late_intent({other}) + around(kPrepare, other, Undecided, Undecided) +
              asking(Undecided) + around(kCommitAlone, last, Undecided, Committed) +
              around(kCommit, other, Committed, Committed) + releasing()};
}

// The intent or the decision is on its way to the disk.
Path syncing(const Route& route, Step::Standing standing) {
  return {std::string(route.name),
          WithStalledLog,
          {&route},
          {{"while the log syncs", standing, {frame(xa::Commit{}, ByDaemon)}}}};
}

}  // namespace

Stop end_of_work(const Route& route) {
  return {route.stock.writes ? Wire::Stock : Wire::Orders, Reply, "INSERT INTO ledger"};
}

std::vector<Path> all_paths() {
  const Errand refused{.ending = Errand::Ending::CommitAfterError};
  const Steps rolling_back = around(kRollback, Wire::Stock, Refused, Refused);
  const Steps starting = around(kStart, Wire::Orders, Working, Working) +
                         around(kStart, Wire::Stock, Working, Working);
  return {
      {"any path", Overlapping, {}, starting},
      one_phase(kOrdersAlone, Wire::Orders),
      one_phase(kStockAlone, Wire::Stock),
      {"classic", Classic, {}, both_phases(kTwoPhase)},
      {"classic, with a no vote", Classic, refused, rolling_back},
      {std::string(kUnwitnessed.name), Overlapping, {&kUnwitnessed}, both_phases(kUnwitnessed)},
      {"overlapped",
       Overlapping,
       {},
       late_intent({Wire::Orders, Wire::Stock}) + both_phases(kTwoPhase)},
      {"overlapped, with a no vote", Overlapping, refused, rolling_back},
      {"overlapped, until durable",
       Overlapping,
       {.until = Until::Durable},
       asking(Committed) + phase_two()},
      last_resource(kOrdersLast, Wire::Orders, Wire::Stock),
      last_resource(kStockLast, Wire::Stock, Wire::Orders),
      syncing(kTwoPhase, Deciding),
      syncing(kUnwitnessed, Deciding),
      syncing(kOrdersLast, Undecided),
      syncing(kStockLast, Undecided),
  };
}

}  // namespace tmd::test
