// xa/company.hpp: the processes that have joined a transaction, as its Arbiter sees them.
#pragma once

#include <string>
#include <vector>

#include "xa/ids.hpp"

namespace tmd::xa {

// Whose a branch is. Joiners count from 1, in the order of their arrival.
using Seat = std::size_t;
inline constexpr Seat kInitiator = 0;

// Each seat has its own range of numbers, so that naming a branch needs no round trip.
constexpr BranchNumber first_branch(Seat joiner) {
  return static_cast<BranchNumber>(kMaxBranches + (joiner - 1) * kMaxJoinedBranches);
}

struct Joiner {
  SessionId session = 0;
  std::string client;
  Time turn_ends;  // once there is an outcome, the daemon takes its branches over from then on
  BranchNumber enlisted = 0;
  bool writes = false;
  bool voted = false;
  bool attended = true;   // it is still connected, and has not released the transaction
  bool in_charge = true;  // of branches that the daemon has yet to take over
  bool awaits_answer = false;
};

struct Company {
  std::string secret;
  Time deadline;  // from then on, the connections of attended joiners are ended too
  std::vector<Joiner> joiners;
  Time alarm = kNever;
  bool closed = false;     // the initiator has begun to commit
  bool retryable = false;  // the joiner that failed first said that a rerun may succeed
  bool initiator_awaits = false;

  Joiner& at(Seat seat) { return joiners.at(seat - 1); }

  Seat seat_of(BranchNumber number) const {
    if (number < kMaxBranches) return kInitiator;
    const Seat seat = 1 + (number - kMaxBranches) / kMaxJoinedBranches;
    return seat <= joiners.size() ? seat : kInitiator;
  }
};

}  // namespace tmd::xa
