#include "xa/committer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cassert>
#include <utility>

namespace tmd::xa {
namespace {

using Status = Reply::Status;
using Twist = Reply::Twist;

constexpr Duration kFirstPollDelay{2};
constexpr Duration kLongestPollDelay{100};
constexpr Duration kLongestWonder{1000};

bool any_is(std::span<const Reply> replies, Status status) {
  return std::ranges::count(replies, status, &Reply::status) > 0;
}

}  // namespace

Cause cause_of(const std::string& resource, const Reply& reply) {
  std::string reason = fmt::format("on \"{}\", {}", resource, reply.remark);
  if (reply.error) reason += (reply.remark.empty() ? "" : ": ") + describe(*reply.error);
  return {std::move(reason), resource, reply.error, reply.conflict};
}

std::string no_such_resource(std::span<const ResourceInfo> known) {
  std::vector<std::string_view> names;
  names.reserve(known.size());
  for (const ResourceInfo& resource : known) names.push_back(resource.name);
  return fmt::format("tmd has no such resource, only {}", fmt::join(names, ", "));
}

std::string Committer::objection_to(const ResourceInfo& resource, bool writes) const {
  if (writes && !resource.prepares && is_joiner()) {
    return "it has prepare = false, so only the process that began the transaction can write to it";
  }
  if (writes && !resource.prepares && has_last_resource()) {
    return "it has prepare = false, and a transaction can write through only one such branch";
  }
  const std::size_t most = is_joiner() ? kMaxJoinedBranches : kMaxBranches;
  if (parts_.size() < most) return {};
  return fmt::format("a {} has at most {} branches", is_joiner() ? "join" : "transaction", most);
}

void Committer::add(const ResourceInfo& resource, bool writes) {
  assert(phase_ == Phase::Open);
  parts_.push_back({resource.branch(next_number(), writes)});
}

bool Committer::has_last_resource() const {
  return std::ranges::any_of(parts_, [](const Part& part) { return part.branch.last; });
}

// Readers end before an intent, and a lone writer prepares only if others have joined.
std::vector<Committer::Command> Committer::head_start() const {
  const auto prepares = [](const Part& part) { return part.branch.writes && !part.branch.last; };
  if (is_joiner() || parts_.size() < 2 || !std::ranges::all_of(parts_, prepares)) return {};
  return votes(false, true);
}

std::optional<Committer::Conclusion> Committer::foresee(Time now) const {
  if (phase_ != Phase::Finishing || conclusion_.outcome != Outcome::Committed) return {};
  Committer trial = *this;
  trial.worked(std::vector(commands_.size(), Reply{Status::Done}), now);
  const Step next = trial.told(true, now);
  const auto* conclusion = std::get_if<Conclusion>(&next);
  return conclusion ? std::optional(*conclusion) : std::nullopt;
}

Committer::Step Committer::commit(Time now) {
  assert(phase_ == Phase::Open && !is_joiner());
  if (overdue(now)) return rollback(kTimeout, now);
  if (!shared_) return set_out(now);
  phase_ = Phase::Sealing;
  return Ask{seal_, now + patience_};
}

Committer::Step Committer::set_out(Time now) {
  path_ = choose_path();
  if (path_ == Path::Classic) return vote(votes(true, true), now);
  std::vector<Command> readers = votes(true, false);
  return readers.empty() ? after_readers(now) : work(Phase::Reading, std::move(readers), deadline_);
}

Committer::Step Committer::rollback(Cause cause, Time now) {
  conclusion_.cause = std::move(cause);
  if (started_ahead_) return work(Phase::Overtaken, votes(false, true), now + patience_);
  return finish(Outcome::RolledBack, now);
}

Committer::Step Committer::worked(std::span<const Reply> replies, Time now) {
  assert(replies.size() == commands_.size());
  for (std::size_t i = 0; i < replies.size(); ++i) note(commands_[i], replies[i], now);
  if (phase_ == Phase::Finishing) return finished(now);
  if (phase_ == Phase::Overtaken) return finish(Outcome::RolledBack, now);
  if (phase_ == Phase::CommittingAlone) return committed_alone(replies.front().status, now);

  const bool refused = any_is(replies, Status::Refused);
  if (!refused && !any_is(replies, Status::Lost)) {
    return phase_ == Phase::Reading ? after_readers(now) : voted(now);
  }
  // The branch that was lost may be prepared, and then recovery would commit.
  if (phase_ == Phase::Voting && path_ == Path::Overlapped && !refused) {
    return ask(Abort{conclusion_.cause.reason}, now);
  }
  return finish(Outcome::RolledBack, now);
}

Committer::Step Committer::told(bool sent, Time now) {
  if (phase_ == Phase::Intending) {
    return sent ? vote(votes(false, true), now) : rollback(kDaemonLost, now);
  }
  assert(phase_ == Phase::Releasing);
  if (!needs_confirmation_ && !has_joined_writers()) return conclude();
  phase_ = Phase::Confirming;
  polls_ = 0;
  give_up_at_ = now + patience_;
  if (sent && has_joined_writers()) return Ask{Await{}, give_up_at_};
  return poll_or_give_up(now);
}

// An answer of the wrong kind is none.
Committer::Step Committer::answered(const std::optional<Response>& answer, Time now) {
  const Response* response = answer ? &*answer : nullptr;
  if (phase_ == Phase::Wondering) return told_why(std::get_if<Report>(response));
  if (phase_ == Phase::MakingSure) return made_sure(std::get_if<Report>(response), now);
  if (phase_ == Phase::Sealing) {
    const auto* seal = std::get_if<Sealed>(response);
    return seal ? sealed(*seal, now) : rollback(kDaemonLost, now);
  }
  if (const auto* report = std::get_if<Report>(response)) return heard(*report, now);
  if (phase_ == Phase::Asking && std::get_if<Granted>(response)) return granted(now);
  if (phase_ == Phase::Asking && is_joiner() && std::get_if<Noted>(response)) return noted(now);
  return silence(now);
}

Committer::Step Committer::granted(Time now) {
  assert(phase_ == Phase::Asking);
  if (holds_last_resource()) return commit_alone(now);
  // A joiner whose prepares have ended all its branches has no commit to see confirmed.
  commit_on_record_ = path_ == Path::Classic || (is_joiner() && unfinished().empty());
  return finish(Outcome::Committed, now);
}

Committer::Step Committer::heard(const Report& report, Time now) {
  if (phase_ == Phase::Confirming) return confirmed_by(report) ? conclude() : poll_or_give_up(now);

  assert(phase_ == Phase::Asking);
  // An abort that had to be polled for came from losing the daemon, not from the work.
  if (!report.reason.empty() && conclusion_.cause.resource.empty()) {
    conclusion_.cause = {.reason = report.reason, .retryable = polls_ > 0};
  }
  if (holds_last_resource()) return finish(Outcome::RolledBack, now);
  if (report.outcome == Outcome::InProgress) renew_patience(now);
  if (report.outcome == Outcome::Unknown || report.outcome == Outcome::InProgress) {
    return poll_or_give_up(now);
  }
  if (report.outcome == Outcome::Mixed) confirmed_by(report);
  return finish(report.outcome, now);
}

Committer::Step Committer::silence(Time now) {
  if (phase_ == Phase::Asking) {
    if (holds_last_resource()) return rollback(kDaemonLost, now);
    if (conclusion_.cause.reason.empty()) conclusion_.cause.reason = "tmd did not answer";
    if (polls_ == 0) renew_patience(now);
  }
  // A rollback stands without the daemon; only news of damage was to be had.
  if (phase_ == Phase::Confirming && conclusion_.outcome == Outcome::RolledBack) return conclude();
  return poll_or_give_up(now);
}

Committer::Step Committer::unsent(Time now) {
  if (phase_ == Phase::Wondering || phase_ == Phase::MakingSure) return answered({}, now);
  assert(polls_ == 0);
  const bool unbound = path_ == Path::Classic || (is_joiner() && !noted_);
  return phase_ == Phase::Asking && unbound ? rollback(kDaemonLost, now) : answered({}, now);
}

bool Committer::Work::undoes_a_prepare() const {
  return std::ranges::count(commands, Operation::RollbackPrepared, &Command::operation) > 0;
}

std::vector<std::string> Committer::unfinished() const {
  std::vector<std::string> resources;
  for (const Part& part : parts_) {
    if (part.stage != Stage::Finished) resources.push_back(part.branch.resource);
  }
  return resources;
}

// An intent saves nothing unless this process has something to prepare while it is written.
Committer::Path Committer::choose_path() const {
  int writers = 0;
  int witnessed = 0;
  int joined = 0;
  for (const Part& part : parts_) {
    writers += part.branch.writes;
    witnessed += part.branch.witnessed;
    joined += part.stage == Stage::Elsewhere;
  }
  if (writers <= 1 && joined == 0) return Path::OnePhase;
  if (writers == joined) return Path::Classic;
  if (has_last_resource()) return Path::LastResource;
  return overlap_ && witnessed == writers ? Path::Overlapped : Path::Classic;
}

Committer::Step Committer::vote(std::vector<Command> commands, Time now) {
  return commands.empty() ? voted(now) : work(Phase::Voting, std::move(commands), deadline_);
}

Committer::Step Committer::voted(Time now) {
  const std::vector<BranchNumber> ended = with(Twist::ReadOnly);
  return is_joiner() ? ask(Vote{ended}, now) : ask(Commit{ended}, now);
}

// A reader votes by ending.
std::vector<Committer::Command> Committer::votes(bool readers, bool writers) const {
  std::vector<Command> commands;
  for (const Part& part : parts_) {
    const Branch& branch = part.branch;
    if (part.stage == Stage::Elsewhere) break;
    if (readers && !branch.writes) commands.push_back(command(part, Operation::CommitOnePhase));
    if (writers && branch.writes && !branch.last) {
      commands.push_back(command(part, Operation::Prepare));
    }
  }
  return commands;
}

Committer::Command Committer::command(const Part& part, Operation operation) const {
  return {static_cast<BranchNumber>(part.branch.number - first_), operation};
}

void Committer::note(Command command, const Reply& reply, Time now) {
  Part& part = parts_[command.branch];
  const bool done = reply.status == Status::Done;
  part.twist = reply.twist;
  if (reply.twist == Twist::Heuristic || reply.twist == Twist::Undone) {
    damage_.damaged.push_back(part.branch.resource);
    damage_.cause = cause_of(part.branch.resource, reply);
  }
  if (done) {
    const bool prepared = command.operation == Operation::Prepare && reply.twist == Twist::None;
    part.stage = prepared ? Stage::Prepared : Stage::Finished;
  } else if (reply.status == Status::Lost || phase_ == Phase::Finishing) {
    part.stage = Stage::HandedOver;
  }
  if (phase_ == Phase::Finishing ? reply.conflict : !done) blame(part, reply, now);

  if (command.operation == Operation::CommitPrepared) {
    (done ? commit_on_record_ : needs_confirmation_) = true;
  }
  // A prepared branch that is gone may have been committed from outside.
  if (command.operation == Operation::RollbackPrepared && reply.status == Status::Refused) {
    needs_confirmation_ = true;
  }
}

std::vector<BranchNumber> Committer::with(Twist twist) const {
  std::vector<BranchNumber> numbers;
  for (const Part& part : parts_) {
    if (part.twist == twist) numbers.push_back(part.branch.number);
  }
  return numbers;
}

Committer::Step Committer::after_readers(Time now) {
  if (path_ == Path::OnePhase) {
    const bool writes = std::ranges::count(parts_, Stage::Active, &Part::stage) > 0;
    return writes && may_be_victim(now) ? ask_why(Phase::MakingSure, now) : commit_alone(now);
  }
  phase_ = Phase::Intending;
  return Intent{};
}

Committer::Step Committer::commit_alone(Time now) {
  const auto writer = std::ranges::find(parts_, Stage::Active, &Part::stage);
  if (writer == parts_.end()) return finish(Outcome::Committed, now);
  if (overdue(now)) return rollback(kTimeout, now);
  return work(Phase::CommittingAlone, {command(*writer, Operation::CommitOnePhase)},
              std::max(deadline_, now + patience_));
}

Committer::Step Committer::committed_alone(Status status, Time now) {
  if (status != Status::Lost) {
    return finish(status == Status::Done ? Outcome::Committed : Outcome::RolledBack, now);
  }
  if (path_ == Path::LastResource) return ask(Abort{conclusion_.cause.reason}, now);
  needs_confirmation_ = true;
  return finish(Outcome::Unknown, now);
}

Committer::Step Committer::ask(Request request, Time now) {
  phase_ = Phase::Asking;
  give_up_at_ = now + patience_;
  return Ask{std::move(request), give_up_at_};
}

Committer::Step Committer::finish(Outcome outcome, Time now) {
  conclusion_.outcome = outcome;
  while (outcome != Outcome::Committed && has_joined_writers()) parts_.pop_back();
  const Operation on_prepared = outcome == Outcome::Committed    ? Operation::CommitPrepared
                                : outcome == Outcome::RolledBack ? Operation::RollbackPrepared
                                                                 : Operation::Abandon;
  std::vector<Command> commands;
  for (const Part& part : parts_) {
    if (part.stage == Stage::Prepared) commands.push_back(command(part, on_prepared));
    if (part.stage == Stage::HandedOver && outcome == Outcome::Committed)
      needs_confirmation_ = true;
    if (part.stage == Stage::Active) {
      assert(outcome == Outcome::RolledBack);
      commands.push_back(command(part, Operation::Rollback));
    }
  }
  if (commands.empty()) return finished(now);
  return work(Phase::Finishing, std::move(commands), now + patience_);
}

Committer::Step Committer::poll_or_give_up(Time now) {
  const Time at = now + backoff(polls_++, kFirstPollDelay, kLongestPollDelay);
  if (at < give_up_at_) return Poll{at, give_up_at_};
  return phase_ == Phase::Asking ? finish(Outcome::Unknown, now) : conclude();
}

Committer::Step Committer::work(Phase phase, std::vector<Command> commands, Time until) {
  phase_ = phase;
  started_ahead_ = false;
  commands_ = commands;
  return Work{std::move(commands), until};
}

// To the victim of a deadlock, it only looks as if a statement was cancelled.
Committer::Step Committer::finished(Time now) {
  if (conclusion_.outcome != Outcome::RolledBack || conclusion_.cause.retryable ||
      !may_be_victim(now) || overdue(now) || parts_.empty()) {
    return release();
  }
  return ask_why(Phase::Wondering, now);
}

Committer::Step Committer::ask_why(Phase phase, Time now) {
  phase_ = phase;
  return Ask{Why{}, now + std::min(patience_, kLongestWonder)};
}

// The rest of its work would else commit without the cancelled statement.
Committer::Step Committer::made_sure(const Report* report, Time now) {
  if (!report || !report->victim) return commit_alone(now);
  return rollback({.reason = report->reason, .retryable = true}, now);
}

Committer::Step Committer::told_why(const Report* report) {
  if (report && report->victim) {
    conclusion_.cause.reason = report->reason;
    conclusion_.cause.retryable = true;
  }
  return release();
}

Release Committer::release() {
  phase_ = Phase::Releasing;
  Release message{conclusion_.outcome,
                  conclusion_.cause.reason,
                  {},
                  with(Twist::Undone),
                  conclusion_.cause.retryable};
  for (const Part& part : parts_) {
    if (part.stage == Stage::HandedOver) message.unfinished.push_back(part.branch.number);
  }
  return message;
}

Committer::Conclusion Committer::conclude() {
  if (!damage_.damaged.empty() && damage_.damaged.size() >= conclusion_.damaged.size()) {
    return damage_;
  }
  if (conclusion_.outcome != Outcome::Committed) return conclusion_;
  if (!commit_on_record_) {
    return {Outcome::Unknown, {"no database confirmed the commit, and neither did tmd"}};
  }
  return {.outcome = Outcome::Committed, .pending = unfinished()};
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

  // Without a record, a commit whose branches were all undone from outside is a plain abort.
  if (conclusion_.outcome == Outcome::Unknown ||
      (report.outcome == Outcome::RolledBack && !commit_on_record_)) {
    conclusion_.outcome = report.outcome;
    if (conclusion_.cause.reason.empty()) conclusion_.cause.reason = report.reason;
  }
  if (report.outcome != conclusion_.outcome) return false;

  bool waiting = false;
  for (const Branch& branch : report.branches) {
    const auto part = std::ranges::find(parts_, branch.number,
                                        [](const Part& each) { return each.branch.number; });
    if (part == parts_.end() || part->stage == Stage::Finished) continue;
    if (branch.state == BranchState::Done || branch.state == BranchState::Reported) {
      part->stage = Stage::Finished;
      // What looked undone had been committed by the daemon.
      if (part->twist == Twist::Undone) std::erase(damage_.damaged, branch.resource);
    }
    commit_on_record_ = commit_on_record_ || branch.state != BranchState::Open;
    waiting = waiting || branch.outstanding();
  }
  return !waiting;
}

// The first cause stands, unless a later one shows that a rerun is worth while.
void Committer::blame(const Part& part, const Reply& reply, Time now) {
  Cause& cause = conclusion_.cause;
  if (reply.status == Status::Lost && overdue(now)) {
    if (cause.reason.empty()) cause = kTimeout;
  } else if (cause.reason.empty() || (reply.conflict && !cause.retryable && !overdue(now))) {
    cause = cause_of(part.branch.resource, reply);
  }
}

// While it is uncommitted and in this client's hands, nobody else can commit the transaction.
bool Committer::holds_last_resource() const {
  return std::ranges::any_of(
      parts_, [](const Part& part) { return part.branch.last && part.stage == Stage::Active; });
}

}  // namespace tmd::xa
