// xa/committer_joins.cpp: what a Committer does only in a transaction of several processes.
//
//   initiator   seal; take one of the usual paths, with the joiners' writers counted as prepared;
//               after the release, wait until they have committed
//   joiner      end the readers and prepare all; vote; wait for the outcome; finish all
//
// Invariant: a vote that may have reached the daemon binds like a request to commit.
#include <algorithm>
#include <cassert>

#include "xa/committer.hpp"

namespace tmd::xa {

Committer Committer::of_joiner(Time begun, const Joined& joined, Duration patience) {
  Committer committer(begun, joined.deadline, patience, false);
  committer.path_ = Path::Joined;
  committer.first_ = joined.first_branch;
  return committer;
}

Committer::Step Committer::withdraw(Time now) {
  if (!shared_ || overdue(now)) return rollback(kRolledBackOnPurpose, now);
  withdrawing_ = true;
  return commit(now);
}

Committer::Step Committer::sealed(const Sealed& sealed, Time now) {
  assert(phase_ == Phase::Sealing);
  if (withdrawing_ && !sealed.retryable) return rollback(kRolledBackOnPurpose, now);
  if (!sealed.refusal.empty()) {
    return rollback({.reason = sealed.refusal, .retryable = sealed.retryable}, now);
  }
  for (const Branch& branch : sealed.joined) parts_.push_back({branch, Stage::Elsewhere});
  return set_out(now);
}

Committer::Step Committer::prepare(Time now) {
  assert(phase_ == Phase::Open && is_joiner());
  return overdue(now) ? rollback(kTimeout, now) : vote(votes(true, true), now);
}

Committer::Step Committer::noted(Time now) {
  assert(phase_ == Phase::Asking && is_joiner());
  noted_ = true;
  give_up_at_ = std::max(now, deadline_) + patience_;
  return Ask{Await{}, give_up_at_};
}

Committer::Step Committer::leave(Time now) {
  give_up_at_ = now;
  return poll_or_give_up(now);
}

bool Committer::awaits_initiator() const {
  return is_joiner() && phase_ == Phase::Asking && (noted_ || polls_ > 0);
}

bool Committer::only_joiners_remain() const {
  return phase_ == Phase::Releasing && !needs_confirmation_ && has_joined_writers();
}

bool Committer::has_joined_writers() const {
  return !parts_.empty() && parts_.back().stage == Stage::Elsewhere;
}

// The initiator may take until the deadline. Patience runs only while the daemon has no news of it.
void Committer::renew_patience(Time now) {
  if (is_joiner()) give_up_at_ = std::min(now, deadline_) + patience_;
}

}  // namespace tmd::xa
