#include "client/work.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "client/complaints.hpp"
#include "transport/secret.hpp"
#include "xa/token.hpp"

namespace tmd::client {
namespace {

constexpr const char* kInTransaction =
    "the connection is already in a transaction; end that one first";

std::string_view kind_of(Dialect dialect) {
  if (dialect == Dialect::XOpen) return "an X/Open";
  return dialect == Dialect::PostgreSQL ? "a PostgreSQL" : "a MySQL";
}

}  // namespace

Work::Work(std::shared_ptr<SessionPool> pool, Opening opening, const TransactionOptions& options)
    : pool_(std::move(pool)),
      options_(options),
      session_(std::move(opening.session)),
      id_(opening.id),
      name_(id_.str()),
      token_(std::move(opening.token)),
      committer_(std::move(opening.committer)) {}

Work::~Work() { abandon(); }

void Work::operator delete(Work* work, std::destroying_delete_t) {
  if (!work->origin_.is_here()) return;
  work->~Work();
  operator delete(static_cast<void*>(work));
}

// From the moment that a token may exist, the commit needs the daemon.
const std::string& Work::token() {
  if (!token_.empty()) return token_;
  require_open("share");
  if (snapshot_ != Snapshot::No) throw cannot(name_, "share", "it is a snapshot");
  const xa::Token token{id_, transport::new_secret()};
  committer_.share();
  ask<xa::Noted>(xa::Share{token.secret});
  return token_ = token.str();
}

void Work::expect_joins(unsigned joins) {
  require_open("count the joins of");
  token();
  committer_.expect_joins(joins);
}

void Work::enlist(std::string_view resource, std::unique_ptr<Participant> connection,
                  const BranchOptions& options) {
  require_open("enlist in");
  const bool snapshot = snapshot_ != Snapshot::No;
  const bool read_only = snapshot || options.read_only.value_or(options_.read_only);
  const xa::ResourceInfo& info = admit(resource, connection.get(), read_only);
  if (committer_.overdue(now())) fail(xa::kTimeout);
  have_checked("", {info.name});

  const xa::BranchNumber number = committer_.next_number();
  Branch branch =
      make_branch({.id = {id_, number, info.name},
                   .schema = read_only ? "" : info.schema,
                   .isolation = snapshot ? Isolation::RepeatableRead
                                         : options.isolation.value_or(options_.isolation),
                   .read_only = read_only,
                   .snapshot = snapshot},
                  std::move(connection));
  const xa::Started started = branch->start(session_->deadline(committer_.deadline()));
  if (started.untouched)
    throw cannot_enlist(Misuse::OpenTransaction, name_, resource, kInTransaction);

  branches_.push_back(std::move(branch));
  committer_.add(info, !read_only);
  if (started.reply.status != xa::Reply::Status::Done) {
    fail(committer_.overdue(now()) ? xa::kTimeout : xa::cause_of(info.name, started.reply));
  }
  have_checked(started.fingerprint, {info.name, number, started.account});
  if (!session_->tell(xa::Enlisted{info.name, read_only})) fail(xa::kDaemonLost);
}

Receipt Work::commit(Until until) {
  require_open("commit");
  drive(committer_.commit(now()), until);
  if (rest_) return {name_, committer_.unfinished()};
  if (conclusion_->outcome != Outcome::Committed) throw_outcome(name_, *conclusion_);
  return {name_, conclusion_->pending};
}

Receipt Work::finish() {
  require_ours("finish");
  if (!rest_ && !conclusion_) throw cannot(name_, "finish", "it has not been committed");
  abandon();
  if (conclusion_->outcome != Outcome::Committed) throw_outcome(name_, *conclusion_);
  return {name_, conclusion_->pending};
}

void Work::close_gate() {
  snapshot_ = Snapshot::Gathering;
  pass_gate(xa::CloseGate{});
}

void Work::open_gate() {
  require_open("take a snapshot in");
  snapshot_ = Snapshot::Taken;
  pass_gate(xa::OpenGate{});
}

void Work::pass_gate(const xa::Request& request) {
  const auto answer = ask<xa::Checked>(request);
  if (answer.refusal.empty()) return;
  fail({.reason = "no snapshot could be taken: " + answer.refusal, .retryable = answer.retryable});
}

void Work::prepare() {
  require_open("prepare");
  drive(committer_.prepare(now()), Until::Durable);
  if (conclusion_ && conclusion_->outcome == Outcome::RolledBack)
    throw_outcome(name_, *conclusion_);
}

Outcome Work::see_through(std::stop_token stop) {
  stop_ = std::move(stop);
  abandon();
  return conclusion_->outcome;
}

void Work::rollback() {
  if (conclusion_ && conclusion_->outcome == Outcome::RolledBack) return;
  require_open("roll back");
  abandon();
  if (conclusion_->outcome == Outcome::Mixed) throw_outcome(name_, *conclusion_);
}

void Work::abandon() {
  if (!origin_.is_here()) return;
  if (rest_) drive(std::exchange(rest_, nullptr)());
  if (!conclusion_) drive(committer_.rollback(xa::kRolledBackOnPurpose, now()));
}

bool Work::withdraw() {
  if (!origin_.is_here()) return false;
  if (!rest_ && !conclusion_) drive(committer_.withdraw(now()));
  abandon();
  return conclusion_->outcome == Outcome::RolledBack && conclusion_->cause.retryable;
}

void Work::require_ours(std::string_view action) const {
  if (!origin_.is_here()) throw of_parent(name_, action);
}

void Work::require_open(std::string_view action) const {
  require_ours(action);
  if (rest_) throw already_ended(name_, action, Outcome::Committed);
  if (conclusion_) throw already_ended(name_, action, conclusion_->outcome);
}

const xa::ResourceInfo& Work::admit(std::string_view resource, const Participant* connection,
                                    bool read_only) const {
  const auto refuse = [&](Misuse misuse, std::string detail) {
    return cannot_enlist(misuse, name_, resource, std::move(detail));
  };
  const std::vector<xa::ResourceInfo>& known = session_->welcome().resources;
  const auto info = std::ranges::find(known, resource, &xa::ResourceInfo::name);
  if (info == known.end()) throw refuse(Misuse::UnknownResource, xa::no_such_resource(known));
  if (snapshot_ == Snapshot::Taken) {
    throw refuse(Misuse::InvalidArgument, "it is a snapshot, which has been taken");
  }
  if (snapshot_ != Snapshot::No && info->dialect == Dialect::XOpen) {
    throw refuse(Misuse::WrongDialect, "an X/Open resource cannot be in a snapshot");
  }
  if (std::string objection = committer_.objection_to(*info, !read_only); !objection.empty()) {
    throw refuse(info->prepares || read_only ? Misuse::InvalidArgument
                 : committer_.is_joiner()    ? Misuse::CannotPrepare
                                             : Misuse::SecondLastResource,
                 std::move(objection));
  }
  const Connection::State state = connection ? connection->state() : Connection::State::Broken;
  if (state == Connection::State::Broken) {
    throw refuse(Misuse::InvalidConnection, "the connection is null, closed or broken");
  }
  if (connection->dialect() != info->dialect) {
    throw refuse(Misuse::WrongDialect, fmt::format("it is {} resource, and the connection is not",
                                                   kind_of(info->dialect)));
  }
  if (state == Connection::State::InTransaction)
    throw refuse(Misuse::OpenTransaction, kInTransaction);
  if (state == Connection::State::Unknown && info->dialect == Dialect::PostgreSQL) {
    throw refuse(Misuse::InvalidConnection,
                 "a PostgreSQL driver must tell whether it is in a transaction");
  }
  return *info;
}

// The daemon is asked once about each resource, and once about each way of reaching it.
void Work::have_checked(const std::string& fingerprint, const xa::Check& check) {
  const std::string what = check.resource + ':' + fingerprint;
  if (pool_->approved(*session_, what)) return;
  const auto answer = ask<xa::Checked>(check);
  if (!answer.refusal.empty()) fail({answer.refusal, check.resource});
  pool_->approve(*session_, what);
}

template <class Answer>
Answer Work::ask(const xa::Request& request) {
  const xa::Time until = std::min(committer_.deadline(), now() + options_.patience);
  std::optional<Answer> answer = session_->ask<Answer>(request, session_->deadline(until));
  if (committer_.overdue(now())) fail(xa::kTimeout);
  if (!answer) fail(xa::kDaemonLost);
  return std::move(*answer);
}

void Work::fail(xa::Cause cause) {
  drive(committer_.rollback(std::move(cause), now()));
  throw_outcome(name_, *conclusion_);
}

void Work::drive(Step step, Until until) {
  while (!conclusion_) {
    if (until == Until::Durable && put_off(step)) return;
    std::visit(xa::Match{[&](const xa::Committer::Conclusion& end) { conclusion_ = end; },
                         [&](const auto& next) { step = take(next); }},
               step);
  }
  branches_.clear();
  if (stop_.stop_requested()) session_->channel().close();
  pool_->give_back(std::move(session_));
}

// Sets the step going and keeps the rest for later, if the caller need not wait for it.
bool Work::put_off(const Step& step) {
  const auto* work = std::get_if<xa::Committer::Work>(&step);
  if (committer_.awaits_initiator()) {
    rest_ = [step] { return step; };
  } else if (committer_.is_joiner()) {
    return false;
  } else if (work && only_visibility_remains(*work)) {
    launch(*work);
    committer_.promise();
    rest_ = [this, commands = work->commands] {
      return collect({commands, now() + options_.patience}, 0);
    };
  } else if (committer_.only_joiners_remain()) {
    const bool sent = session_->tell(std::get<xa::Release>(step));
    rest_ = [this, sent] { return committer_.told(sent, now()); };
  }
  return rest_ != nullptr;
}

// A driver that blocks would have to be left running beside the application.
bool Work::only_visibility_remains(const xa::Committer::Work& work) const {
  return std::ranges::all_of(work.commands, [this](const xa::Committer::Command& command) {
    return command.operation == xa::Operation::CommitPrepared &&
           branches_[command.branch]->need() == xa::BranchDriver::Need::Nothing;
  });
}

// Everything is sent before anything is awaited. Returns the command to collect first: the one
// that has the most need of this thread.
std::size_t Work::launch(const xa::Committer::Work& work) {
  const auto& commands = work.commands;
  if (work.undoes_a_prepare()) session_->tell(xa::RollingBack{});
  std::size_t own = 0;
  for (std::size_t i = 0; i < commands.size(); ++i) {
    if (branches_[commands[i].branch]->need() > branches_[commands[own].branch]->need()) own = i;
  }
  for (std::size_t i = 0; i < commands.size(); ++i) {
    branches_[commands[i].branch]->launch(commands[i].operation, i != own);
  }
  return own;
}

Work::Step Work::collect(const xa::Committer::Work& work, std::size_t first) {
  std::vector<xa::Reply> replies(work.commands.size());
  for (std::size_t n = 0; n < replies.size(); ++n) {
    const std::size_t i = (first + n) % replies.size();
    replies[i] = branches_[work.commands[i].branch]->collect(session_->deadline(work.until));
  }
  return committer_.worked(replies, now());
}

Work::Step Work::take(const xa::Committer::Work& work) { return collect(work, launch(work)); }

Work::Step Work::take(const xa::Committer::Ask& ask) {
  if (!session_->tell(ask.request)) return committer_.unsent(now());
  const std::optional<xa::Response> answer = session_->hear(session_->deadline(ask.until), stop_);
  return committer_.answered(answer, now());
}

Work::Step Work::take(const xa::Committer::Poll& poll) {
  if (stop_.stop_requested()) return committer_.leave(now());
  std::this_thread::sleep_until(session_->deadline(poll.at));
  const Deadline deadline = session_->deadline(poll.until);
  std::optional<xa::Report> report;
  try {
    if (session_->channel().is_open()) {
      session_->tell(xa::Inquire{name_});
      const std::optional<xa::Response> answer = session_->hear(deadline, stop_);
      return committer_.answered(answer, now());
    }
    report = pool_->inquire(name_, xa::Duration::zero(), deadline);
  } catch (const Unavailable&) {
    // The daemon is not back yet.
  }
  return committer_.answered(report, now());
}

Work::Step Work::take(const xa::Request& notice) {
  const bool sent = session_->tell(notice);
  return committer_.told(sent, now());
}

}  // namespace tmd::client
