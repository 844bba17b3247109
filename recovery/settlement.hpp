// recovery/settlement.hpp: one attempt to finish a batch of branches on one database.
//
// Invariant: a branch is finished only while no connection has it. MariaDB answers OK to a commit
// that races with the owner's teardown, and commits nothing.
//
// Invariant: where there is a witness, it alone says how a branch ended. Neither "OK" nor "unknown
// XID" is proof.
//
// The reads go owner, list, witness. A branch with no owner can no longer become prepared; one that
// is then not listed has ended; only then does a missing witness mean that it was rolled back.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "xa/actions.hpp"
#include "xa/resource.hpp"

namespace tmd::recovery {

struct Task {
  xa::BranchId branch;
  std::optional<xa::Resolution> resolution;  // without one, the branch is only looked at
  bool witnessed = false;
  bool may_evict = false;
  bool teardown_outwaited = false;  // its owner has been gone for so long that no proof is needed
};

enum class Hindrance {
  None,
  Held,      // by a live connection
  Teardown,  // its connection is gone, but the server has not let go yet
  Unproven,  // the same, perhaps: the server does not say
  Refused,   // the database would not finish it, or could not be asked
  Orphaned,  // unlisted and ownerless, yet its witness is locked
};

struct Progress {
  std::optional<xa::Finding> finding;
  Hindrance hindrance = Hindrance::None;
  std::string trouble;
  bool intervened = false;  // the daemon ended its connection or finished it
  std::string heuristic;    // what the resource said, if it had ended the branch on its own
};

// One result for each task, in order.
std::vector<Progress> settle(xa::Resource& database, std::span<const Task> tasks);

}  // namespace tmd::recovery
