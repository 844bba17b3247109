#include "xa/arbiter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cassert>
#include <utility>

namespace tmd::xa {
namespace {

constexpr const char* kTimedOut = "its timeout passed";

bool damaged(const Decision& decision) {
  return std::ranges::any_of(
      decision.branches, [](const Branch& branch) { return branch.state == BranchState::Damaged; });
}

Time next_verification(Time now) {
  return now - now.time_since_epoch() % kVerifyInterval + kVerifyInterval;
}

}  // namespace

Report report_of(const Decision& decision) {
  const Outcome decided =
      decision.resolution == Resolution::Commit ? Outcome::Committed : Outcome::RolledBack;
  return {.id = decision.id.str(),
          .outcome = damaged(decision) ? Outcome::Mixed : decided,
          .reason = decision.reason,
          .client = decision.client,
          .branches = decision.branches};
}

Arbiter::Arbiter(Court& court, const TxId& id, std::string client, Time deadline, bool provable)
    : court_(court),
      decision_{.id = id, .client = std::move(client)},
      phase_(Phase::Active),
      deadline_(deadline),
      alarm_(deadline),
      attended_(true),
      provable_(provable) {}

Arbiter::Arbiter(Court& court, Decision decision)
    : court_(court), decision_(std::move(decision)), phase_(Phase::Decided), in_log_(true) {}

void Arbiter::resume(Time now) {
  for (Branch& branch : decision_.branches) {
    if (branch.state == BranchState::Reported) branch.state = BranchState::Pending;
  }
  take_over(now, now + kStrangersGrace);
  conclude(now);
}

void Arbiter::enlisted(Branch branch, Time now) {
  if (asked_) throw ProtocolError("a branch was enlisted after the request to commit");
  if (enlisted_ == kMaxBranches) {
    throw ProtocolError(fmt::format("a transaction has at most {} branches", kMaxBranches));
  }
  branch.number = enlisted_++;
  if (phase_ == Phase::Active) {
    decision_.branches.push_back(std::move(branch));
  } else if (!find(branch.number)) {
    const bool two_phase = branch.writes && writers() > 0;
    if (two_phase) decide(Resolution::Abort);
    add_late(std::move(branch), now);
  }
}

void Arbiter::asked(const std::string& objection, Time now) {
  if (std::exchange(asked_, true)) throw ProtocolError("commit was requested twice");
  awaits_answer_ = true;
  for (Branch& branch : decision_.branches) {
    if (!branch.writes) branch.state = BranchState::Done;
  }
  if (phase_ == Phase::Active) {
    if (now >= deadline_) {
      decision_.reason = kTimedOut;
    } else if (!court_.log_failure.empty()) {
      decision_.reason = "tmd cannot write its log: " + court_.log_failure;
    } else if (!objection.empty()) {
      decision_.reason = objection;
    } else {
      phase_ = Phase::Deciding;
      alarm_ = kNever;
      decision_.resolution = Resolution::Commit;
      save(Haste::Now);
      return;
    }
  }
  if (phase_ != Phase::Decided) {
    decide(Resolution::Abort);
    save(Haste::Now);
  }
  answer(now);
  conclude(now);
}

void Arbiter::released(const Release& release, Time now) {
  attended_ = awaits_answer_ = false;
  alarm_ = kNever;
  if (phase_ == Phase::Deciding) return;  // it gave up waiting; recorded() takes over

  if (phase_ != Phase::Decided) {
    if (release.outcome == Outcome::Committed && writers() <= 1) {
      ++court_.committed;
      phase_ = Phase::Ending;
      decision_.branches.clear();
      return;
    }
    if (release.outcome != Outcome::RolledBack) {
      abort("its client lost track of the commit", now);
      return;
    }
    if (phase_ == Phase::Active) decision_.reason = release.reason;
    decide(Resolution::Abort);
  }

  const bool agrees = release.outcome == (commits() ? Outcome::Committed : Outcome::RolledBack);
  for (Branch& branch : decision_.branches) {
    if (!agrees || branch.settled() || std::ranges::count(release.unfinished, branch.number)) {
      continue;
    }
    const bool verify = commits() && branch.witnessed;
    branch.state = verify ? BranchState::Reported : BranchState::Done;
    branch.note.clear();
    if (verify) order(branch, next_verification(now), now);
  }
  take_over(now, now);
  if (!in_log_ && !all_settled()) save(Haste::Now);
  conclude(now);
}

void Arbiter::client_lost(Time now) {
  attended_ = awaits_answer_ = false;
  alarm_ = kNever;
  if (phase_ != Phase::Deciding) abort("its client went away", now);
}

void Arbiter::wake(Time now) {
  if (now < alarm_) return;
  alarm_ = kNever;
  if (phase_ == Phase::Active) {
    abort(kTimedOut, now);
  } else {
    take_over(now, deadline_);
  }
}

void Arbiter::recorded(Time now) {
  assert(unsynced_records_ > 0);
  --unsynced_records_;
  if (phase_ == Phase::Deciding) {
    decide(Resolution::Commit);
    answer(now);
    if (!attended_) take_over(now, now);
    conclude(now);
  } else if (unsynced_records_ == 0 && decision_.finished && commits()) {
    for (const Branch& branch : decision_.branches) {
      if (!branch.witnessed) continue;
      court_.actions.prune_witness({decision_.id, branch.number, branch.resource});
    }
  }
}

void Arbiter::log_failed() {
  if (std::exchange(awaits_answer_, false)) court_.actions.answer(decision_.id.session, report());
}

bool Arbiter::found(Branch branch, Time now) {
  if (undecided()) return true;
  Branch* known = find(branch.number);
  if (known && known->resource != branch.resource) return false;
  if (!known && commits() && !inferred_) return false;

  // Something is prepared, so this was no one-phase commit.
  if (phase_ == Phase::Ending || !known) decide(Resolution::Abort);
  if (!known) {
    add_late(std::move(branch), now);
  } else if (known->settled()) {
    // Damage that was only a branch out of sight, as after a failover and a failback, heals.
    known->state =
        known->state == BranchState::Damaged ? BranchState::Pending : BranchState::Returned;
    decision_.finished.reset();
    order(*known, now, now + kStrangersGrace);
    save(Haste::Soon);
  } else if (!in_log_) {
    save(Haste::Now);
  }
  return true;
}

void Arbiter::settled(BranchNumber number, Finding finding, Time now) {
  Branch* branch = find(number);
  if (!branch || branch->settled() || undecided()) return;
  if (phase_ == Phase::Ending && branch->writes) {
    if (finding == Finding::RolledBack && !provable_) finding = Finding::Vanished;
    if (finding == Finding::Committed) decision_.reason.clear();
    if (finding != Finding::Vanished) {
      decide(finding == Finding::Committed ? Resolution::Commit : Resolution::Abort);
      inferred_ = true;
    }
  }
  judge(*branch, finding);
  if (branch->state == BranchState::Damaged || (all_settled() && damaged(decision_))) {
    save(Haste::Now);
  }
  conclude(now);
}

void Arbiter::troubled(BranchNumber number, const std::string& trouble) {
  Branch* branch = find(number);
  if (branch && !branch->settled()) branch->note = trouble;
}

Report Arbiter::report() const {
  Report report = report_of(decision_);
  if (phase_ == Phase::Decided) return report;
  report.outcome = Outcome::InProgress;
  if (phase_ == Phase::Ending && all_settled()) report.outcome = Outcome::Unknown;
  if (phase_ == Phase::Deciding && !court_.log_failure.empty()) {
    report.reason = "tmd cannot write its log: " + court_.log_failure;
  }
  return report;
}

bool Arbiter::writes_to(const std::string& resource) const {
  return std::ranges::any_of(decision_.branches, [&](const Branch& branch) {
    return branch.writes && branch.resource == resource;
  });
}

bool Arbiter::noteworthy() const {
  return undecided() || damaged(decision_) ||
         std::ranges::any_of(decision_.branches, &Branch::outstanding);
}

bool Arbiter::disposable() const {
  return !attended_ && !undecided() && unsynced_records_ == 0 && all_settled() &&
         !damaged(decision_);
}

// Ends an active transaction against its client's will; then takes over, whatever was decided.
void Arbiter::abort(std::string reason, Time now) {
  if (phase_ == Phase::Active) {
    phase_ = Phase::Ending;
    decision_.reason = std::move(reason);
    if (writers() > 1) {
      decide(Resolution::Abort);
      save(Haste::Now);
    }
  }
  if (!all_settled()) {
    court_.actions.say(
        Severity::Info,
        fmt::format("taking over {} to {} it{}{}", decision_.id.str(),
                    to_string(decision_.resolution), commits() ? "" : ": ", decision_.reason));
  }
  take_over(now, now);
}

void Arbiter::decide(Resolution resolution) {
  if (phase_ != Phase::Decided) {
    ++(resolution == Resolution::Commit ? court_.committed : court_.rolled_back);
  } else if (resolution != decision_.resolution) {
    // What looked like a one-phase commit was one branch of several, committed from outside.
    assert(inferred_ && resolution == Resolution::Abort);
    decision_.resolution = resolution;
    for (Branch& branch : decision_.branches) {
      if (branch.writes) judge(branch, Finding::Committed);
    }
  }
  phase_ = Phase::Decided;
  decision_.resolution = resolution;
}

void Arbiter::answer(Time now) {
  if (attended_) alarm_ = now + kClientsTurn;
  if (!std::exchange(awaits_answer_, false)) return;
  const bool granted = commits() && !damaged(decision_);
  court_.actions.answer(decision_.id.session,
                        granted ? Report{.outcome = Outcome::Committed} : report());
}

// A branch that comes to light after the abort.
void Arbiter::add_late(Branch branch, Time now) {
  branch.state = BranchState::Pending;
  order(decision_.branches.emplace_back(std::move(branch)), now,
        attended_ ? now : now + kStrangersGrace);
  decision_.finished.reset();
  if (phase_ == Phase::Decided) save(Haste::Now);
}

void Arbiter::take_over(Time now, Time evict_at) {
  for (Branch& branch : decision_.branches) {
    if (!branch.outstanding()) continue;
    if (branch.state == BranchState::Open) branch.state = BranchState::Pending;
    order(branch, now, evict_at);
  }
}

void Arbiter::order(const Branch& branch, Time due, Time evict_at) {
  assert(!undecided());
  court_.actions.settle({{decision_.id, branch.number, branch.resource},
                         branch.writes ? decision_.resolution : Resolution::Abort,
                         branch.witnessed,
                         due,
                         evict_at});
}

void Arbiter::judge(Branch& branch, Finding finding) {
  // A returned branch was verified once, and its witness may have been pruned since.
  const bool excused =
      !branch.writes || (branch.state == BranchState::Returned && finding != Finding::Committed);
  branch.note.clear();
  if (excused || finding == (commits() ? Finding::Committed : Finding::RolledBack)) {
    branch.state = BranchState::Done;
  } else if (finding == Finding::Vanished) {
    branch.state = BranchState::Unverified;
    branch.note = "it is no longer prepared, and no witness tells how it ended";
  } else {
    branch.state = BranchState::Damaged;
    branch.note = commits() ? "it was rolled back from outside tmd, or lost in a failover"
                            : "it was committed from outside tmd";
    court_.actions.say(Severity::Error,
                       fmt::format("mixed outcome: the decision for {} is {}, but on \"{}\" {}",
                                   decision_.id.str(), to_string(decision_.resolution),
                                   branch.resource, branch.note));
  }
}

void Arbiter::conclude(Time now) {
  if (phase_ != Phase::Decided || decision_.finished || !all_settled() || damaged(decision_)) {
    return;
  }
  decision_.finished = now;
  if (in_log_ || writers() > 0) save(Haste::Soon);
}

void Arbiter::save(Haste haste) {
  // A plain abort needs no record, and a broken log must not collect them without bound.
  if (!court_.log_failure.empty() && !in_log_ && !commits() && !damaged(decision_)) return;
  in_log_ = true;
  ++unsynced_records_;
  court_.actions.record(decision_, haste);
}

Branch* Arbiter::find(BranchNumber number) {
  const auto branch = std::ranges::find(decision_.branches, number, &Branch::number);
  return branch == decision_.branches.end() ? nullptr : &*branch;
}

std::ptrdiff_t Arbiter::writers() const {
  return std::ranges::count_if(decision_.branches, &Branch::writes);
}

bool Arbiter::all_settled() const {
  return std::ranges::all_of(decision_.branches, &Branch::settled);
}

}  // namespace tmd::xa
