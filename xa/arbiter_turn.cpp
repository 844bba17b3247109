// xa/arbiter_turn.cpp: the time that a client has to itself, to finish its branches.
//
// Behind a pooler, phase two queues for a server connection, and all of those may be waiting for
// the branch's own locks. So a branch that is late and has waiters does not get the rest of the
// turn.
//
// Invariant: nothing here does more than the end of the turn, or the timeout, would do later.
#include <fmt/format.h>

#include <algorithm>

#include "xa/arbiter.hpp"

namespace tmd::xa {

void Arbiter::start_turn(Time now) {
  alarm_ = now + kClientsTurn;
  start_watch(now);
}

void Arbiter::start_watch(Time now) {
  watch_at_ = std::min(watch_at_, now + kWatchInterval);
  watch_until_ = now + kClientsTurn;
}

void Arbiter::rolling_back(Seat seat, Time now) {
  if (seat != kInitiator) {
    if (!company_->at(seat).voted) start_watch(now);
    return;
  }
  if (asked_ || (phase_ != Phase::Active && phase_ != Phase::Preparing)) return;
  rolling_back_ = true;
  start_turn(now);
  alarm_ = std::min(alarm_, deadline_);
}

void Arbiter::watch_late_branches(Time now) {
  watch_at_ = kNever;
  if (now >= watch_until_) return;
  for (const Branch& branch : decision_.branches) {
    if (branch.state != BranchState::Open || !branch.writes || branch.last) continue;
    court_.actions.watch(decision_.id_of(branch));
    watch_at_ = now + kWatchInterval;
  }
}

void Arbiter::has_waiters(BranchNumber number, Time now) {
  Branch* branch = decision_.find(number);
  if (!branch || branch->state != BranchState::Open) return;
  if (phase_ == Phase::Active && !rolling_back_) {
    decision_.reason = "a joiner had begun to roll back";
    decide(Resolution::Abort);
  }
  if (phase_ != Phase::Decided) return end_turn("its client was holding others up", now);
  court_.actions.say(
      Severity::Info,
      fmt::format("taking over {} to {} it: it is late, and others wait for its locks",
                  decision_.id_of(*branch).str(), to_string(decision_.resolution)));
  order(*branch, now);
  if (logged_ != Logged::Outcome) save(Haste::Now);
  serve_company(now);
}

void Arbiter::end_turn(const char* reason, Time now) {
  interrupt(rolling_back_ ? "its client had begun to roll it back" : reason, now);
}

}  // namespace tmd::xa
