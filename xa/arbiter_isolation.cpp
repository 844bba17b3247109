// xa/arbiter_isolation.cpp: what deadlock detection and the snapshot gate ask of an Arbiter.
//
// Invariant: nothing here does more than the timeout, or the end of a client's turn, would do
// later.
#include <algorithm>
#include <cassert>

#include "xa/arbiter.hpp"

namespace tmd::xa {

std::vector<BranchId> Arbiter::open_branches() const {
  std::vector<BranchId> branches;
  for (const Branch& branch : decision_.branches) {
    if (undecided() && branch.state == BranchState::Open)
      branches.push_back(decision_.id_of(branch));
  }
  return branches;
}

bool Arbiter::abortable() const {
  return phase_ == Phase::Active || (phase_ == Phase::Preparing && !asked_);
}

void Arbiter::sacrifice(const std::string& reason, Time now) {
  assert(abortable());
  victim_ = true;
  deadline_ = std::min(deadline_, now + kVictimsTurn);
  if (company_) {
    company_->deadline = deadline_;
    company_->retryable = true;
  }
  interrupt(reason, now);
  serve_company(now);
}

// An inherited intent may have been granted by the incarnation before.
bool Arbiter::committing() const {
  switch (phase_) {
    case Phase::Active:
    case Phase::Ending: return false;
    case Phase::Preparing: return asked_;
    case Phase::Granted:
    case Phase::Weighing: return true;
    case Phase::Deciding: return decision_.commits();
    case Phase::Decided: break;
  }
  return decision_.commits() && !inferred_ && decision_.any_outstanding();
}

void Arbiter::hasten(Time now) {
  const auto open = std::ranges::count(decision_.branches, BranchState::Open, &Branch::state);
  if (phase_ != Phase::Decided || open == 0) return;
  for (Seat seat = kInitiator; seat <= (company_ ? company_->joiners.size() : 0); ++seat) {
    take_over(seat, now);
  }
}

}  // namespace tmd::xa
