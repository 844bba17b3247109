// xa/arbiter_branches.cpp: how an Arbiter follows each branch to its end.
#include <fmt/format.h>

#include <algorithm>
#include <cassert>
#include <utility>

#include "xa/arbiter.hpp"

namespace tmd::xa {
namespace {

Time next_verification(Time now) {
  return now - now.time_since_epoch() % kVerifyInterval + kVerifyInterval;
}

}  // namespace

bool Arbiter::found(Branch branch, Time now) {
  if (undecided() || decision_.intent) return true;
  Branch* known = decision_.find(branch.number);
  if (known && known->resource != branch.resource) return false;
  if (!known && decision_.commits() && !inferred_) return false;

  // Something is prepared, so this was no one-phase commit.
  if (phase_ == Phase::Ending || !known) abort_as_two_phase(now);
  if (!known) {
    add_late(std::move(branch), now);
  } else if (known->state == BranchState::Damaged && !known->witnessed) {
    // It is finished, but the damage stands: if it were gone by then, nothing would show it again.
    order(*known, now);
  } else if (known->settled()) {
    // Damage that was only a branch out of sight, as after a failover and a failback, heals.
    known->state =
        known->state == BranchState::Damaged ? BranchState::Pending : BranchState::Returned;
    decision_.finished.reset();
    order(*known, now);
    save(Haste::Soon);
  }
  return true;
}

void Arbiter::settled(BranchNumber number, Finding finding, Time now) {
  Branch* branch = decision_.find(number);
  if (!branch || branch->settled()) return;
  if (phase_ == Phase::Weighing) return count_vote(number, finding, now);
  if (undecided() || finding == Finding::Prepared) return;

  if (phase_ == Phase::Ending && branch->writes) {
    if (finding == Finding::RolledBack && !provable_) finding = Finding::Vanished;
    inferred_ = finding != Finding::Vanished;
    if (inferred_) decide(finding == Finding::Committed ? Resolution::Commit : Resolution::Abort);
  }
  judge(*branch, finding, now);
  if (branch->state == BranchState::Damaged || (decision_.all_settled() && decision_.damaged())) {
    save(Haste::Now);
  }
  conclude(now);
}

void Arbiter::troubled(BranchNumber number, const std::string& trouble) {
  Branch* branch = decision_.find(number);
  if (branch && !branch->settled()) branch->note = trouble;
}

void Arbiter::ended(Seat seat, std::span<const BranchNumber> numbers) {
  for (const BranchNumber number : numbers) {
    Branch* branch = decision_.find(number);
    if (!branch || branch->witnessed || seat_of(number) != seat)
      throw ProtocolError("only a switch ends a branch by a prepare");
    if (branch->state == BranchState::Open) branch->state = BranchState::Done;
  }
}

// A commit is checked against its witness all the same, which catches one lost in a failover.
void Arbiter::accept_finished(Seat seat, const Release& release, Time now) {
  if (release.outcome != (decision_.commits() ? Outcome::Committed : Outcome::RolledBack)) return;
  for (const BranchNumber number : release.undone) {
    Branch* branch = decision_.find(number);
    if (!branch || branch->witnessed || branch->state == BranchState::Done) continue;
    if (seat_of(number) != seat) continue;
    judge(*branch, Finding::RolledBack, now);
    decision_.finished.reset();
    save(Haste::Now);
  }
  for (Branch& branch : decision_.branches) {
    // The daemon may have looked just after the client had finished it.
    const bool missed = branch.state == BranchState::Unverified && !branch.witnessed;
    if ((branch.settled() && !missed) || seat_of(branch.number) != seat) continue;
    if (std::ranges::count(release.unfinished, branch.number)) continue;
    if (missed) decision_.finished.reset();
    const bool verify = decision_.commits() && branch.witnessed;
    branch.state = verify ? BranchState::Reported : BranchState::Done;
    branch.note.clear();
    if (verify) order(branch, next_verification(now));
  }
}

// A branch that comes to light after the abort.
void Arbiter::add_late(Branch branch, Time now) {
  order(decision_.branches.emplace_back(std::move(branch)), now);
  decision_.finished.reset();
  if (phase_ == Phase::Decided) save(Haste::Now);
}

void Arbiter::take_over(Seat seat, Time now) {
  const auto left = [&](const Branch& branch) {
    return branch.outstanding() && seat_of(branch.number) == seat;
  };
  const auto open = [&](const Branch& branch) { return left(branch) && !branch.taken_over(); };
  if (std::ranges::none_of(decision_.branches, left)) return;
  if (std::ranges::any_of(decision_.branches, open)) {
    court_.actions.say(Severity::Info,
                       fmt::format("taking over {}{} to {} it{}{}",
                                   seat == kInitiator ? "" : "a joiner's part of ",
                                   decision_.id.str(), to_string(decision_.resolution),
                                   decision_.reason.empty() ? "" : ": ", decision_.reason));
  }
  for (Branch& branch : decision_.branches) {
    if (left(branch)) order(branch, now);
  }
  if (phase_ == Phase::Decided && logged_ != Logged::Outcome) save(Haste::Now);
}

void Arbiter::order(Branch& branch, Time due) {
  if (branch.state == BranchState::Open) branch.state = BranchState::Pending;
  std::optional<Resolution> resolution;
  if (!undecided()) resolution = branch.writes ? decision_.resolution : Resolution::Abort;
  if (undecided() && branch.last) resolution = Resolution::Abort;  // only its client commits it
  if (branch.forced) resolution = branch.forced;
  court_.actions.settle(
      {decision_.id_of(branch), resolution, branch.witnessed, due, eviction_time(branch)});
}

// If it had looked like a one-phase commit, that was one branch of several, committed from outside.
void Arbiter::abort_as_two_phase(Time now) {
  const bool committed = phase_ == Phase::Decided && decision_.commits();
  assert(!committed || inferred_);
  decide(Resolution::Abort);
  for (Branch& branch : decision_.branches) {
    if (committed && branch.writes) judge(branch, Finding::Committed, now);
  }
}

void Arbiter::judge(Branch& branch, Finding finding, Time now) {
  decision_.judge(branch, finding);
  if (branch.state == BranchState::Damaged) court_.actions.damaged(decision_, branch, now);
}

void Arbiter::conclude(Time now) {
  serve_company(now);
  if (phase_ != Phase::Decided || decision_.finished || !decision_.all_settled() ||
      decision_.damaged()) {
    return;
  }
  decision_.finished = now;
  if (logged_ != Logged::Nothing || decision_.writers() > 0) save(Haste::Soon);
}

void Arbiter::save(Haste haste) {
  // A plain abort needs no record, and a broken log must not collect them without bound.
  if (!court_.log_failure.empty() && logged_ == Logged::Nothing &&
      decision_.outcome() == Outcome::RolledBack) {
    return;
  }
  logged_ = decision_.intent ? Logged::Intent : Logged::Outcome;
  ++unsynced_records_;
  court_.actions.record(decision_, haste);
}

}  // namespace tmd::xa
