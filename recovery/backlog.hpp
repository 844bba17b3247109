// recovery/backlog.hpp: the branches that one database has yet to settle, and when to try each.
// An order leaves only with a finding.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "recovery/runtime.hpp"
#include "recovery/settlement.hpp"

namespace tmd::recovery {

class Backlog {
 public:
  void add(const xa::Order& order);

  Time next_due() const { return schedule_.empty() ? kNever : schedule_.begin()->first; }

  // Each task taken must come back through done() or retry().
  std::vector<Task> take(Time now, std::size_t limit);
  void done(const BranchId& branch, xa::Finding finding, Time now);

  // Returns true once, when the same hindrance has lasted long enough to call the branch stuck.
  bool retry(const BranchId& branch, Hindrance hindrance, Time now);
  bool stuck(const BranchId& branch) const { return entries_.at(branch).stuck; }

  // Whether the daemon has had a hand in ending the branch, this time or before.
  bool intervened(const BranchId& branch, bool this_time);

  // Makes everything due now.
  void hurry(Time now);

  // The database is back, and may have lost commits that are still to be verified.
  void doubt_commits();
  bool has_doubts() const { return !doubted_.empty(); }

  std::size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    xa::Order order;
    bool intervened = false;
    bool taken = false;
    Hindrance hindrance = Hindrance::None;
    Time hindered_since;
    int attempts = 0;  // against this hindrance
    bool stuck = false;
  };

  void schedule(Entry& entry, Time due);

  std::map<BranchId, Entry> entries_;
  std::set<std::pair<Time, BranchId>> schedule_;
  std::set<BranchId> doubted_;
};

}  // namespace tmd::recovery
