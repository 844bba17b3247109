// xa/arbiter.cpp: how an Arbiter reaches a decision. xa/arbiter_branches.cpp carries it out.
#include "xa/arbiter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>
#include <utility>

namespace tmd::xa {
namespace {

constexpr const char* kLogFailing = "tmd cannot write its log: ";

}  // namespace

Arbiter::Arbiter(Court& court, const TxId& id, std::string client, Time deadline, bool provable)
    : court_(court),
      decision_{.id = id, .client = std::move(client)},
      phase_(Phase::Active),
      deadline_(deadline),
      alarm_(deadline),
      attended_(true),
      provable_(provable) {}

Arbiter::Arbiter(Court& court, Decision decision, Time now)
    : court_(court),
      decision_(std::move(decision)),
      phase_(decision_.intent ? Phase::Weighing : Phase::Decided),
      deadline_(now + kStrangersGrace),
      logged_(decision_.intent ? Logged::Intent : Logged::Outcome),
      outcome_durable_(!decision_.intent) {}

void Arbiter::resume(Time now) {
  if (phase_ == Phase::Weighing) {
    decision_.reason = "tmd stopped before it had decided";
    for (Branch& branch : decision_.branches) {
      if (branch.forced) order(branch, now);
    }
    return seek_evidence(now);
  }
  for (Branch& branch : decision_.branches) {
    if (branch.state == BranchState::Reported) branch.state = BranchState::Pending;
  }
  proceed(now);
}

void Arbiter::enlisted(Branch branch, Time now) {
  if (sealed_) throw ProtocolError("a branch was enlisted after the commit had begun");
  if (enlisted_ == kMaxBranches) {
    throw ProtocolError(fmt::format("a transaction has at most {} branches", kMaxBranches));
  }
  if (branch.last && decision_.last_resource()) {
    throw ProtocolError("a transaction has at most one last resource");
  }
  branch.number = enlisted_++;
  add(std::move(branch), now);
}

void Arbiter::add(Branch branch, Time now) {
  if (phase_ == Phase::Active) {
    decision_.branches.push_back(std::move(branch));
  } else if (!decision_.find(branch.number)) {
    if (branch.writes && decision_.writers() > 0) abort_as_two_phase(now);
    add_late(std::move(branch), now);
  }
}

void Arbiter::intended(const std::string& objection, Time now) {
  require_closed_company();
  const bool all_witnessed = std::ranges::all_of(
      decision_.branches, [](const Branch& branch) { return branch.witnessed || !branch.writes; });
  if (sealed_ || decision_.writers() < 2 || !(all_witnessed || decision_.last_resource())) {
    throw ProtocolError("this transaction cannot have an intent");
  }
  seal();
  if (phase_ != Phase::Active) return;
  decision_.reason = obstacle(objection, now);
  if (!decision_.reason.empty()) return decide(Resolution::Abort);
  phase_ = Phase::Preparing;
  decision_.intent = true;
  save(Haste::Now);
}

void Arbiter::asked(const std::string& objection, Time now) {
  require_closed_company();
  if (std::exchange(asked_, true)) throw ProtocolError("commit was requested twice");
  if (!sealed_ && decision_.last_resource()) throw ProtocolError("a last resource needs an intent");
  seal();
  awaits_answer_ = true;
  if (phase_ == Phase::Active) {
    decision_.reason = obstacle(objection, now);
    if (decision_.reason.empty()) return decide_durably(Resolution::Commit, "");
  } else if (phase_ == Phase::Preparing) {
    alarm_ = kNever;
    if (now >= deadline_ || !objection.empty()) {
      decide_durably(Resolution::Abort, now >= deadline_ ? kTimeoutPassed : objection);
    } else if (unsynced_records_ == 0) {
      return grant(now);
    }
  }
  if (phase_ == Phase::Active || phase_ == Phase::Ending) decide(Resolution::Abort);
  await_answer(now);
}

void Arbiter::vetoed(const std::string& reason, Time now) {
  if (!sealed_) throw ProtocolError("only a transaction with an intent needs leave to abort");
  awaits_answer_ = true;
  deadline_ = now;
  if (phase_ == Phase::Preparing) decide_durably(Resolution::Abort, reason);
  if (phase_ == Phase::Granted || phase_ == Phase::Weighing) {
    decision_.reason = reason;
    seek_evidence(now);
  }
  await_answer(now);
}

// A client's word settles the outcome where the client had the means to: a rollback before any
// grant or of a last resource, and a commit in one phase or of a last resource.
void Arbiter::released(const Release& release, Time now) {
  attended_ = awaits_answer_ = false;
  alarm_ = kNever;
  if (!company_) watch_at_ = kNever;
  deadline_ = now;
  const bool open = phase_ != Phase::Deciding && phase_ != Phase::Decided;
  if (open && release.outcome == Outcome::RolledBack) {
    if (phase_ != Phase::Ending) decision_.reason = release.reason;
    decide(Resolution::Abort);
  } else if (open && release.outcome == Outcome::Committed) {
    if (phase_ == Phase::Granted || phase_ == Phase::Weighing) {
      decide(Resolution::Commit);
    } else if (may_commit_alone()) {
      decide(Resolution::Commit);
      inferred_ = true;
      decision_.branches.clear();  // a one-phase commit leaves nothing to follow or to log
      return serve_company(now);
    }
  }
  if (phase_ != Phase::Decided) return interrupt("its client lost track of the commit", now);
  accept_finished(kInitiator, release, now);
  proceed(now);
}

void Arbiter::client_lost(Time now) {
  attended_ = awaits_answer_ = false;
  deadline_ = now;
  interrupt("its client went away", now);
}

void Arbiter::wake(Time now) {
  if (now >= alarm_) end_turn(kTimeoutPassed, now);
  serve_company(now);
  if (now >= watch_at_) watch_late_branches(now);
}

void Arbiter::recorded(Time now) {
  assert(unsynced_records_ > 0);
  if (--unsynced_records_ > 0) return;
  outcome_durable_ = logged_ == Logged::Outcome;
  if (phase_ == Phase::Preparing && asked_) {
    grant(now);
  } else if (phase_ == Phase::Deciding) {
    decide(decision_.resolution);
    proceed(now);
  } else if (decision_.finished && decision_.commits() && !decision_.intent) {
    // If a branch was given up unseen, the others' witnesses are a rescue's only evidence.
    if (std::ranges::any_of(decision_.branches, [](const Branch& branch) {
          return branch.witnessed && branch.state == BranchState::Unverified;
        }))
      return;
    for (const Branch& branch : decision_.branches) {
      if (branch.witnessed) court_.actions.prune_witness(decision_.id_of(branch));
    }
  }
}

void Arbiter::log_failed() {
  if (std::exchange(awaits_answer_, false)) court_.actions.answer(decision_.id.session, report());
}

Report Arbiter::report() const {
  Report report = decision_.report();
  report.victim = victim_;
  if (phase_ == Phase::Decided) {
    // Whoever hears "committed, with a branch pending" must be able to rely on the log alone.
    if (report.outcome == Outcome::Committed && !outcome_durable_ && !inferred_ &&
        std::ranges::any_of(decision_.branches, &Branch::taken_over)) {
      report.outcome = Outcome::InProgress;
    }
    return report;
  }
  const bool unknowable = phase_ == Phase::Ending && decision_.all_settled();
  report.outcome = unknowable ? Outcome::Unknown : Outcome::InProgress;
  if (unsynced_records_ > 0 && !court_.log_failure.empty()) {
    report.reason = kLogFailing + court_.log_failure;
  }
  return report;
}

bool Arbiter::writes_to(const std::string& resource) const {
  return std::ranges::any_of(decision_.branches, [&](const Branch& branch) {
    return branch.writes && branch.resource == resource;
  });
}

bool Arbiter::noteworthy() const {
  return undecided() || decision_.any_outstanding() || (decision_.damaged() && !decision_.finished);
}

bool Arbiter::disposable() const {
  if (company_ && std::ranges::any_of(company_->joiners, &Joiner::attended)) return false;
  return !attended_ && !undecided() && unsynced_records_ == 0 && decision_.all_settled() &&
         !noteworthy();
}

// Why the first record of a commit may not be written; empty if it may.
std::string Arbiter::obstacle(const std::string& objection, Time now) const {
  if (now >= deadline_) return kTimeoutPassed;
  return court_.log_failure.empty() ? objection : kLogFailing + court_.log_failure;
}

// Readers have ended by now: that was their vote.
void Arbiter::seal() {
  sealed_ = true;
  for (Branch& branch : decision_.branches) {
    if (!branch.writes) branch.state = BranchState::Done;
  }
}

void Arbiter::await_answer(Time now) {
  if (phase_ == Phase::Decided) return proceed(now);
  if (!court_.log_failure.empty()) log_failed();
}

void Arbiter::grant(Time now) {
  if (!decision_.last_resource()) {
    decide(Resolution::Commit);
    return proceed(now);
  }
  phase_ = Phase::Granted;
  if (!std::exchange(awaits_answer_, false)) return seek_evidence(now);
  court_.actions.answer(decision_.id.session, Granted{});
  start_turn(now);
}

// The client is gone or has had its time. `reason` counts only if the transaction can still abort.
void Arbiter::interrupt(const std::string& reason, Time now) {
  alarm_ = kNever;
  switch (phase_) {
    case Phase::Active:
      phase_ = Phase::Ending;
      decision_.reason = reason;
      if (!may_commit_alone()) decide(Resolution::Abort);
      break;
    case Phase::Preparing:
      if (!asked_) decide_durably(Resolution::Abort, reason);
      return;
    case Phase::Granted: decision_.reason = reason; [[fallthrough]];
    case Phase::Weighing: return seek_evidence(now);
    case Phase::Deciding: return;
    case Phase::Ending:
    case Phase::Decided: break;
  }
  proceed(now);
}

void Arbiter::seek_evidence(Time now) {
  phase_ = Phase::Weighing;
  alarm_ = kNever;
  if (!evidence_) evidence_ = std::make_unique<Evidence>(decision_);
  for (const BranchNumber number : evidence_->awaited()) order(*decision_.find(number), now);
}

void Arbiter::count_vote(BranchNumber number, Finding finding, Time now) {
  troubled(number, finding == Finding::Vanished   ? "no witness tells how it ended"
                   : finding == Finding::Prepared ? "it is prepared"
                                                  : "");
  for (const BranchNumber stale : evidence_->add(number, finding, now)) {
    order(*decision_.find(stale), now);
  }
  if (const std::optional<Resolution> verdict = evidence_->verdict()) {
    decide_durably(*verdict, decision_.reason);
  }
}

void Arbiter::decide_durably(Resolution resolution, std::string reason) {
  phase_ = Phase::Deciding;
  alarm_ = kNever;
  decision_.intent = false;
  decision_.resolution = resolution;
  decision_.reason = decision_.commits() ? "" : std::move(reason);
  save(Haste::Now);
}

void Arbiter::decide(Resolution resolution) {
  if (phase_ != Phase::Decided) {
    ++(resolution == Resolution::Commit ? court_.committed : court_.rolled_back);
  }
  phase_ = Phase::Decided;
  evidence_.reset();
  decision_.intent = false;
  decision_.resolution = resolution;
  if (decision_.commits()) decision_.reason.clear();
}

// A client that waits for the decision gets the first turn at its branches.
void Arbiter::proceed(Time now) {
  if (std::exchange(awaits_answer_, false)) {
    const bool granted = decision_.outcome() == Outcome::Committed && !decision_.last_resource();
    court_.actions.answer(decision_.id.session,
                          granted ? Response(Granted{}) : Response(decision_.report()));
    start_turn(now);
  } else {
    take_over(kInitiator, now);
  }
  conclude(now);
}

}  // namespace tmd::xa
