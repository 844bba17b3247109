// recovery/deadlocks.hpp: breaks the cycles of lock waits that no single server can see.
//
// While some transaction with several branches has been open for long, each round reads the waits
// of every database that has an open branch.
//
// Invariant: no transaction is aborted for a cycle that never stood. The readings of a round are
// not of one moment, so a cycle counts only if two rounds, one after the other, show the same
// waits.
//
// Invariant: the victim is the youngest member of its cycle that can still be aborted, and a rerun
// keeps its age. So the oldest transaction is never a victim of another.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>

#include "recovery/site.hpp"
#include "xa/waits.hpp"

namespace tmd::recovery {

class Deadlocks {
 public:
  struct Broken {
    Time time;
    TxId victim;
    std::string cycle;
  };

  Deadlocks(Runtime& runtime, xa::Coordinator& coordinator, LogWriter& log, Sites& sites,
            bool enabled)
      : runtime_(runtime),
        coordinator_(coordinator),
        log_(log),
        sites_(sites),
        look_at_(enabled ? Time{} : kNever) {}

  void poll(Time now);
  Time alarm() const { return coordinator_.live_count() > 0 ? look_at_ : kNever; }

  std::uint64_t count() const { return count_; }
  const std::deque<Broken>& latest() const { return latest_; }  // oldest first

 private:
  struct Round {
    Time started;
    std::set<std::string> awaited;
    xa::Waits waits;
  };

  void start_round(Time now);
  void look(Site& site, std::vector<BranchId> live, Time asked);
  void looked(const std::string& resource, xa::Waits waits, Time asked, Time now);
  void note_blindness(const std::string& resource, const std::vector<std::string>& blind_spots);
  void end_round(Time now);
  void break_cycles(xa::Waits waits, Time now);
  void sacrifice(const TxId& victim, const xa::Waits& cycle, const xa::Waits& waits, Time now);

  Runtime& runtime_;
  xa::Coordinator& coordinator_;
  LogWriter& log_;
  Sites& sites_;
  Time look_at_;  // also when a round stops waiting
  std::optional<Round> round_;
  std::map<std::string, Time> left_until_;  // by resource: it has yet to answer, or was late
  std::set<std::string> blind_;
  xa::Waits suspects_;
  std::uint64_t count_ = 0;
  std::deque<Broken> latest_;
};

}  // namespace tmd::recovery
