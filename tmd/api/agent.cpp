#include "tmd/api/agent.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tmd/api/exchange.hpp"
#include "transport/secret.hpp"
#include "xa/token.hpp"
#include "xa/wire.hpp"

namespace tmd::daemon {
namespace {

constexpr std::uint32_t kDefaultTimeoutMs = 60'000;
constexpr std::uint32_t kDefaultPatienceMs = 10'000;

void fill(api::Ending& out, const xa::Committer::Conclusion& conclusion) {
  const xa::Cause& cause = conclusion.cause;
  out.set_outcome(static_cast<wire::Outcome>(conclusion.outcome));
  out.set_reason(xa::utf8(cause.reason));
  out.set_resource(cause.resource);
  out.set_retryable(cause.retryable);
  if (cause.error) {
    out.mutable_error()->set_sqlstate(cause.error->sqlstate);
    out.mutable_error()->set_code(cause.error->code);
    out.mutable_error()->set_message(xa::utf8(cause.error->message));
  }
  for (const std::string& name : conclusion.pending) out.add_pending(name);
  for (const std::string& name : conclusion.damaged) out.add_damaged(name);
}

xa::Duration duration_of(const char* field, std::uint32_t milliseconds) {
  const xa::Duration duration{milliseconds};
  if (duration > xa::Duration::zero() && duration <= xa::kMaxTimeout) return duration;
  throw Rejection(HttpStatus::BadRequest,
                  fmt::format("{} must be between a millisecond and a day", field));
}

}  // namespace

Agent::Agent(Switchboard& board, Histogram& commits, const Admission& admission,
             const api::Options& options, Publish publish)
    : board_(board),
      commits_(commits),
      publish_(std::move(publish)),
      account_(admission.account),
      client_(name_of(options.application().substr(0, xa::kMaxText), admission.caller)),
      patience_(duration_of(
          "patience_ms", options.has_patience_ms() ? options.patience_ms() : kDefaultPatienceMs)),
      line_(std::make_shared<Line>(board, client_)),
      committer_(Committer::of_joiner({}, {}, patience_)),
      timer_(board.loop()) {}

// Sharing costs no round trip here, so every transaction has a token.
void Agent::begin(const api::BeginRequest& request) {
  const xa::Duration timeout = duration_of(
      "timeout_ms", request.has_timeout_ms() ? request.timeout_ms() : kDefaultTimeoutMs);
  id_ = line_->next_id();
  committer_ = {id_.begun, id_.begun + timeout, patience_, line_->welcome().overlap};
  admit(request.enlist(), committer_);

  const xa::Token token{id_, transport::new_secret()};
  token_ = token.str();
  committer_.share();
  line_->tell(xa::Begin{id_.sequence, id_.begun, timeout});
  line_->ask(xa::Share{token.secret}, committer_.deadline(),
             guarded([this, wishes = request.enlist()](const auto&) { start_branches(wishes); }));
}

void Agent::join(const api::JoinRequest& request) {
  admit(request.enlist(), committer_);
  const auto heard = [this, request](const std::optional<xa::Response>& answer) {
    const xa::Joined joined =
        answer ? std::get<xa::Joined>(*answer) : xa::Joined{"tmd was too slow"};
    if (!joined.refusal.empty()) {
      line_->close();
      api::Step step;
      step.set_refusal(xa::utf8(joined.refusal));
      return publish(api::Step::REFUSED, std::move(step));
    }
    const xa::Token token = xa::Token::parse(request.token()).value();
    id_ = token.id;
    token_ = token.str();
    committer_ = Committer::of_joiner(id_.begun, joined, patience_);
    start_branches(request.enlist());
  };
  line_->ask(xa::Join{request.token()}, now() + patience_, guarded(heard));
}

void Agent::enlist(const api::EnlistRequest& request) {
  require(api::Step::OPEN);
  admit(request.enlist(), committer_);
  start_branches(request.enlist());
}

void Agent::take_results(const api::ResultsRequest& request) {
  require(api::Step::RUN);
  const auto tasks = std::ranges::count_if(branches_, &RemoteBranch::busy);
  if (request.tasks_size() != tasks) {
    throw Rejection(HttpStatus::BadRequest,
                    fmt::format("the step has {} tasks, and the results of {} came", tasks,
                                request.tasks_size()));
  }
  std::vector<std::pair<RemoteBranch*, std::vector<Result>>> results;
  for (auto task = request.tasks().begin(); RemoteBranch & branch : branches_) {
    if (branch.busy()) results.emplace_back(&branch, branch.validated(*task++));
  }
  for (auto& [branch, own] : results) branch->take(std::move(own));
  run(run_until_, std::move(after_run_));
}

void Agent::commit(const api::CommitRequest& request) {
  require(api::Step::OPEN);
  if (committer_.is_joiner()) {
    throw Rejection(HttpStatus::Conflict, "a joiner cannot commit", "Call /v1/prepare.");
  }
  if (request.head_start()) {
    if (committer_.head_start().empty()) {
      throw Rejection(HttpStatus::Conflict, "the last step had no tasks for a head start");
    }
    committer_.take_head_start();
  }
  if (request.has_joins()) committer_.expect_joins(request.joins());
  committing_since_ = Steady::now();
  drive(committer_.commit(now()));
}

void Agent::prepare() {
  require(api::Step::OPEN);
  if (!committer_.is_joiner()) {
    throw Rejection(HttpStatus::Conflict, "only a joiner prepares", "Call /v1/commit.");
  }
  drive(committer_.prepare(now()));
}

void Agent::wait() {
  require(api::Step::PREPARED);
  drive(*after_vote_);
}

void Agent::rollback(const std::string& reason) {
  require(api::Step::OPEN);
  const std::string given = reason.substr(0, xa::kMaxText);
  drive(committer_.rollback({given.empty() ? xa::kRolledBackOnPurpose.reason : given}, now()));
}

void Agent::require(api::Step::State state) const {
  if (state_ == state) return;
  throw Rejection(HttpStatus::Conflict,
                  fmt::format("that call needs the state {}, and the state is {}",
                              api::Step::State_Name(state), api::Step::State_Name(state_)));
}

void Agent::drive(const Step& step) {
  if (!after_vote_ && committer_.awaits_initiator()) {
    after_vote_ = step;
    return publish(api::Step::PREPARED);
  }
  std::visit([this](const auto& next) { this->take(next); }, step);
}

void Agent::take(const Committer::Work& work) {
  if (work.undoes_a_prepare()) line_->tell(xa::RollingBack{});
  for (const auto [position, operation] : work.commands) branches_[position].launch(operation);
  run(work.until, [this, commands = work.commands] {
    std::vector<xa::Reply> replies;
    replies.reserve(commands.size());
    for (const Committer::Command command : commands) {
      replies.push_back(branches_[command.branch].reply());
    }
    drive(committer_.worked(replies, now()));
  });
}

void Agent::take(const Committer::Ask& ask) {
  const auto heard = [this](const auto& answer) { drive(committer_.answered(answer, now())); };
  if (!line_->ask(ask.request, ask.until, guarded(heard))) drive(committer_.unsent(now()));
}

void Agent::take(const Committer::Poll& poll) {
  const auto heard = [this](const auto& answer) { drive(committer_.answered(answer, now())); };
  timer_.at(board_.clock().steady(poll.at), [this, heard, until = poll.until] {
    board_.inquire(client_, id_.str(), until, guarded(heard));
  });
}

void Agent::take(const Committer::Conclusion& conclusion) {
  if (committing_since_ && conclusion.outcome == Outcome::Committed) {
    commits_.observe(Steady::now() - *committing_since_);
  }
  line_->close();
  api::Step step;
  fill(*step.mutable_ending(), conclusion);
  publish(api::Step::ENDED, std::move(step));
}

void Agent::take(const xa::Request& notice) {
  const bool sent = line_->tell(notice);
  drive(committer_.told(sent, now()));
}

void Agent::run(xa::Time until, Then then) {
  api::Step step;
  for (const RemoteBranch& branch : branches_) {
    if (branch.busy()) *step.add_tasks() = branch.task();
  }
  if (step.tasks().empty()) return then();
  if (const auto ending = committer_.foresee(now())) fill(*step.mutable_foreseen(), *ending);
  run_until_ = until;
  after_run_ = std::move(then);
  step.set_timeout_ms(static_cast<std::uint32_t>(std::max(until - now(), xa::Duration{1}).count()));
  publish(api::Step::RUN, std::move(step));
}

void Agent::publish(api::Step::State state, api::Step step) {
  step.set_state(state_ = state);
  call_due_ = std::max(now(), state == api::Step::RUN ? run_until_ : committer_.deadline());
  if (state != api::Step::REFUSED) step.set_id(id_.str());
  for (std::uint32_t position = 0; position < branches_.size(); ++position) {
    if (branches_[position].take_spoiled()) step.add_close(position);
  }
  publish_(std::move(step));
}

}  // namespace tmd::daemon
