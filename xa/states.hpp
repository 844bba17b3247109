// xa/states.hpp: what is known about a transaction and its branches.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tmd/outcome.hpp>

#include "xa/ids.hpp"

namespace tmd::xa {

// The two things that can be decided.
enum class Resolution { Commit, Abort };

enum class BranchState {
  Open,        // in its client's hands
  Pending,     // the daemon has yet to finish it
  Reported,    // its client says that it is committed; the witness has not been read yet
  Returned,    // was finished, and is prepared again after a database crash or failover
  Done,        // ended as decided
  Unverified,  // gone from a database that has no witness table to say how it ended
  Damaged,     // ended against the decision
};

// What a database shows of a branch, whatever was decided.
enum class Finding {
  Committed,
  RolledBack,
  Vanished,  // gone, without a witness to tell how
  Prepared,

  // Only an X/Open resource manager tells these.
  Split,   // a part of its work is committed, and a part rolled back
  Hazard,  // it may have been ended either way, or split
};

std::string_view to_string(Resolution resolution);
std::string_view to_string(BranchState state);

struct Branch {
  BranchNumber number = 0;
  std::string resource;
  bool writes = true;
  bool witnessed = false;  // it inserts a witness row
  BranchState state = BranchState::Open;
  std::string note;                  // why it is not done, for people
  bool last = false;                 // it never prepares, and its own commit decides
  std::optional<Resolution> forced;  // by an operator, whatever is decided

  // Nothing more will happen to it in its database.
  bool settled() const {
    return state == BranchState::Done || state == BranchState::Unverified ||
           state == BranchState::Damaged;
  }

  // It may still be prepared and hold locks.
  bool outstanding() const { return !settled() && state != BranchState::Reported; }

  bool taken_over() const { return outstanding() && state != BranchState::Open; }

  friend bool operator==(const Branch&, const Branch&) = default;
};

// The daemon's answer about one transaction.
struct Report {
  std::string id;
  Outcome outcome = Outcome::Unknown;
  std::string reason;
  std::string client;
  std::vector<Branch> branches;
  bool victim = false;  // of a deadlock, so a rerun may succeed

  friend bool operator==(const Report&, const Report&) = default;
};

}  // namespace tmd::xa
