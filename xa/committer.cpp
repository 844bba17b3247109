#include "xa/committer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cassert>
#include <utility>

namespace tmd::xa {
namespace {

using Status = Reply::Status;

constexpr Duration kFirstPollDelay{2};
constexpr Duration kLongestPollDelay{100};

}  // namespace

Cause cause_of(const std::string& resource, const Reply& reply) {
  std::string reason = fmt::format("on \"{}\", {}", resource, reply.remark);
  if (reply.error) reason += (reply.remark.empty() ? "" : ": ") + describe(*reply.error);
  return {std::move(reason), resource, reply.error, reply.conflict};
}

void Committer::add(std::string resource, bool writes) {
  assert(phase_ == Phase::Open);
  parts_.push_back({std::move(resource), writes});
}

// Readers vote by ending. A lone writer waits for them, because its commit is the decision.
Committer::Step Committer::commit(Time now) {
  assert(phase_ == Phase::Open);
  if (overdue(now)) return rollback(kTimeout, now);
  const bool prepare = two_phase();
  std::vector<Command> votes;
  for (BranchNumber number = 0; const Part& part : parts_) {
    if (!part.writes) votes.push_back({number, Operation::CommitOnePhase});
    if (part.writes && prepare) votes.push_back({number, Operation::Prepare});
    ++number;
  }
  return votes.empty() ? after_votes(now) : work(Phase::Voting, std::move(votes), deadline_);
}

Committer::Step Committer::rollback(Cause cause, Time now) {
  conclusion_.cause = std::move(cause);
  return finish(Outcome::RolledBack, now);
}

Committer::Step Committer::worked(std::span<const Reply> replies, Time now) {
  assert(replies.size() == commands_.size());
  bool all_done = true;
  for (std::size_t i = 0; i < replies.size(); ++i) {
    const auto [number, operation] = commands_[i];
    const Reply& reply = replies[i];
    Stage& stage = parts_[number].stage;
    all_done = all_done && reply.status == Status::Done;
    if (reply.status == Status::Done) {
      stage = operation == Operation::Prepare ? Stage::Prepared : Stage::Finished;
    } else if (reply.status == Status::Lost || phase_ == Phase::Finishing) {
      stage = Stage::HandedOver;
    }

    if (phase_ != Phase::Finishing ? reply.status != Status::Done : reply.conflict) {
      blame(number, reply, now);
    }
    // A prepared branch that is gone may have been finished the wrong way from outside.
    if ((operation == Operation::CommitPrepared && reply.status != Status::Done) ||
        (operation == Operation::RollbackPrepared && reply.status == Status::Refused)) {
      needs_confirmation_ = true;
    }
  }

  if (phase_ == Phase::Finishing) return release();
  if (phase_ == Phase::Voting)
    return all_done ? after_votes(now) : finish(Outcome::RolledBack, now);
  if (replies.front().status == Status::Lost) {
    needs_confirmation_ = true;
    return finish(Outcome::Unknown, now);
  }
  return finish(all_done ? Outcome::Committed : Outcome::RolledBack, now);
}

Committer::Step Committer::heard(const Report& report, Time now) {
  if (phase_ == Phase::Confirming) return confirmed_by(report) ? conclusion_ : poll_or_give_up(now);

  assert(phase_ == Phase::Asking);
  // An abort that had to be polled for came from losing the daemon, not from the work.
  conclusion_.cause = {.reason = report.reason, .retryable = polls_ > 0};
  if (report.outcome == Outcome::Unknown || report.outcome == Outcome::InProgress) {
    return poll_or_give_up(now);
  }
  if (report.outcome == Outcome::Mixed) confirmed_by(report);
  return finish(report.outcome, now);
}

Committer::Step Committer::silence(Time now) {
  if (phase_ == Phase::Asking && conclusion_.cause.reason.empty()) {
    conclusion_.cause.reason = "tmd did not answer the request to commit";
  }
  // A rollback stands without the daemon; only news of damage was to be had.
  if (phase_ == Phase::Confirming && conclusion_.outcome == Outcome::RolledBack) return conclusion_;
  return poll_or_give_up(now);
}

Committer::Step Committer::unsent(Time now) {
  assert(phase_ == Phase::Asking && polls_ == 0);
  return rollback(kDaemonLost, now);
}

Committer::Step Committer::released(Time now) {
  if (!needs_confirmation_) return conclusion_;
  phase_ = Phase::Confirming;
  polls_ = 0;
  give_up_at_ = now + patience_;
  return poll_or_give_up(now);
}

Committer::Step Committer::after_votes(Time now) {
  if (two_phase()) {
    phase_ = Phase::Asking;
    give_up_at_ = now + patience_;
    return Ask{give_up_at_};
  }
  const auto writer = std::ranges::find_if(parts_, &Part::writes);
  if (writer == parts_.end()) return finish(Outcome::Committed, now);
  if (overdue(now)) return rollback(kTimeout, now);
  return work(Phase::CommittingAlone,
              {{static_cast<BranchNumber>(writer - parts_.begin()), Operation::CommitOnePhase}},
              std::max(deadline_, now + patience_));
}

Committer::Step Committer::finish(Outcome outcome, Time now) {
  conclusion_.outcome = outcome;
  const Operation on_prepared = outcome == Outcome::Committed    ? Operation::CommitPrepared
                                : outcome == Outcome::RolledBack ? Operation::RollbackPrepared
                                                                 : Operation::Abandon;
  std::vector<Command> commands;
  for (BranchNumber number = 0; const Part& part : parts_) {
    if (part.stage == Stage::Prepared) commands.push_back({number, on_prepared});
    if (part.stage == Stage::Active) {
      assert(outcome == Outcome::RolledBack);
      commands.push_back({number, Operation::Rollback});
    }
    ++number;
  }
  if (commands.empty()) return release();
  return work(Phase::Finishing, std::move(commands), now + patience_);
}

Committer::Step Committer::poll_or_give_up(Time now) {
  const Time at = now + backoff(polls_++, kFirstPollDelay, kLongestPollDelay);
  if (at < give_up_at_) return Poll{at, give_up_at_};
  return phase_ == Phase::Asking ? finish(Outcome::Unknown, now) : conclusion_;
}

Committer::Step Committer::work(Phase phase, std::vector<Command> commands, Time until) {
  phase_ = phase;
  commands_ = commands;
  return Work{std::move(commands), until};
}

Release Committer::release() {
  Release message{conclusion_.outcome, conclusion_.cause.reason};
  for (BranchNumber number = 0; const Part& part : parts_) {
    if (part.stage == Stage::HandedOver) {
      message.unfinished.push_back(number);
      if (conclusion_.outcome == Outcome::Committed) conclusion_.pending.push_back(part.resource);
    }
    ++number;
  }
  return message;
}

// Takes in what the daemon has found. Returns whether there is nothing more to wait for.
bool Committer::confirmed_by(const Report& report) {
  if (report.outcome == Outcome::Mixed) {
    conclusion_ = {Outcome::Mixed};
    for (const Branch& branch : report.branches) {
      if (branch.state != BranchState::Damaged) continue;
      conclusion_.damaged.push_back(branch.resource);
      conclusion_.cause = cause_of(branch.resource, {.remark = branch.note});
    }
    return true;
  }
  if (report.outcome == Outcome::InProgress) return false;
  if (report.outcome == Outcome::Unknown) return conclusion_.outcome == Outcome::RolledBack;
  if (conclusion_.outcome == Outcome::Unknown) {
    conclusion_.outcome = report.outcome;
    return true;
  }

  bool waiting = false;
  conclusion_.pending.clear();
  for (BranchNumber number = 0; const Part& part : parts_) {
    const auto branch = std::ranges::find(report.branches, number++, &Branch::number);
    if (part.stage != Stage::HandedOver) continue;
    const bool listed = branch != report.branches.end();
    waiting = waiting || (listed && !branch->settled());
    if (conclusion_.outcome == Outcome::Committed &&
        !(listed && branch->state == BranchState::Done)) {
      conclusion_.pending.push_back(part.resource);
    }
  }
  return !waiting;
}

// The first cause stands, unless a later one shows that a rerun is worth while.
void Committer::blame(BranchNumber branch, const Reply& reply, Time now) {
  Cause& cause = conclusion_.cause;
  if (reply.status == Status::Lost && overdue(now)) {
    if (cause.reason.empty()) cause = kTimeout;
  } else if (cause.reason.empty() || (reply.conflict && !cause.retryable && !overdue(now))) {
    cause = cause_of(parts_[branch].resource, reply);
  }
}

bool Committer::two_phase() const { return std::ranges::count_if(parts_, &Part::writes) > 1; }

}  // namespace tmd::xa
