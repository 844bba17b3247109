#include "xa/decision.hpp"

#include <algorithm>
#include <cassert>

namespace tmd::xa {

Outcome Decision::outcome() const {
  if (intent) return finished ? Outcome::Unknown : Outcome::InProgress;
  if (damaged()) return Outcome::Mixed;
  return commits() ? Outcome::Committed : Outcome::RolledBack;
}

Report Decision::report() const { return {id.str(), outcome(), reason, client, branches}; }

Branch* Decision::find(BranchNumber number) {
  const auto branch = std::ranges::find(branches, number, &Branch::number);
  return branch == branches.end() ? nullptr : &*branch;
}

const Branch* Decision::last_resource() const {
  const auto branch = std::ranges::find_if(branches, &Branch::last);
  return branch == branches.end() ? nullptr : &*branch;
}

std::ptrdiff_t Decision::writers() const {
  return std::ranges::count_if(branches, &Branch::writes);
}

bool Decision::all_settled() const { return std::ranges::all_of(branches, &Branch::settled); }

bool Decision::any_outstanding() const {
  return std::ranges::any_of(branches, &Branch::outstanding);
}

bool Decision::damaged() const {
  return std::ranges::count(branches, BranchState::Damaged, &Branch::state) > 0;
}

void Decision::judge(Branch& branch, Finding finding) const {
  assert(finding != Finding::Prepared);

  // Without a witness, what an operator forced against the decision is all that is known.
  if (finding == Finding::Vanished && branch.forced && branch.forced != resolution) {
    finding = commits() ? Finding::RolledBack : Finding::Committed;
  }

  // A returned branch was verified once, and its witness may have been pruned since.
  const bool traceless =
      finding == Finding::Vanished || (finding == Finding::RolledBack && branch.witnessed);
  const bool excused = !branch.writes || (branch.state == BranchState::Returned && traceless);
  branch.note.clear();
  if (excused || finding == (commits() ? Finding::Committed : Finding::RolledBack)) {
    branch.state = BranchState::Done;
  } else if (finding == Finding::Vanished) {
    branch.state = BranchState::Unverified;
    branch.note = "it is no longer prepared, and no witness tells how it ended";
  } else {
    branch.state = BranchState::Damaged;
    if (finding == Finding::Split) {
      branch.note = "its resource manager committed a part of it, and rolled back the rest";
    } else if (finding == Finding::Hazard) {
      branch.note = "its resource manager may have ended it by itself, and cannot tell how";
    } else if (branch.forced && branch.forced != resolution) {
      branch.note = commits() ? "an operator had it rolled back" : "an operator had it committed";
    } else {
      branch.note = commits() ? "it was rolled back from outside tmd, or lost in a failover"
                              : "it was committed from outside tmd";
    }
  }
}

}  // namespace tmd::xa
