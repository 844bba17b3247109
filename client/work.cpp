#include "client/work.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "client/complaints.hpp"

namespace tmd::client {
namespace {

constexpr const char* kInTransaction =
    "the connection is already in a transaction; end that one first";

std::string_view kind_of(Dialect dialect) {
  if (dialect == Dialect::XOpen) return "an X/Open";
  return dialect == Dialect::PostgreSQL ? "a PostgreSQL" : "a MySQL";
}

const TransactionOptions& validated(const TransactionOptions& options) {
  for (const xa::Duration duration : {options.timeout, options.patience}) {
    if (duration > xa::Duration::zero() && duration <= xa::kMaxTimeout) continue;
    throw UsageError(Misuse::InvalidArgument,
                     {.summary = "cannot begin a transaction",
                      .detail = "timeout and patience must be between a millisecond and a day"});
  }
  return options;
}

}  // namespace

Work::Work(std::shared_ptr<SessionPool> pool, const TransactionOptions& options)
    : pool_(std::move(pool)),
      options_(validated(options)),
      id_(begin()),
      name_(id_.str()),
      committer_(id_.begun + options.timeout, options.patience, session_->welcome().overlap) {}

Work::~Work() { abandon(); }

void Work::operator delete(Work* work, std::destroying_delete_t) {
  if (!work->origin_.is_here()) return;
  work->~Work();
  operator delete(static_cast<void*>(work));
}

// A session can end between being taken and being used, if the daemon stops just then.
xa::TxId Work::begin() {
  for (int attempts = 0; attempts < 10; ++attempts) {
    session_ = pool_->take(pool_->options().connect_timeout);
    const xa::TxId id = session_->next_id();
    if (session_->begin({id.sequence, id.begun, options_.timeout})) return id;
  }
  throw Unavailable({.summary = "cannot begin a transaction", .detail = xa::kDaemonLost.reason});
}

void Work::enlist(std::string_view resource, std::unique_ptr<Participant> connection,
                  const BranchOptions& options) {
  require_open("enlist in");
  const bool read_only = options.read_only.value_or(options_.read_only);
  const xa::ResourceInfo& info = admit(resource, connection.get(), read_only);
  if (committer_.overdue(now())) fail(xa::kTimeout);
  have_checked("", {info.name});

  const auto number = static_cast<xa::BranchNumber>(branches_.size());
  Branch branch = make_branch({.id = {id_, number, info.name},
                               .schema = read_only ? "" : info.schema,
                               .isolation = options.isolation.value_or(options_.isolation),
                               .read_only = read_only},
                              std::move(connection));
  const xa::Started started = branch->start(session_->deadline(id_.begun + options_.timeout));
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
  if (in_flight_) return {name_, committer_.unfinished()};
  if (conclusion_->outcome != Outcome::Committed) throw_outcome(name_, *conclusion_);
  return {name_, conclusion_->pending};
}

Receipt Work::finish() {
  require_ours("finish");
  if (!in_flight_ && !conclusion_) {
    throw UsageError(Misuse::InvalidArgument,
                     {name_, "cannot finish transaction " + name_, "it has not been committed"});
  }
  abandon();
  if (conclusion_->outcome != Outcome::Committed) throw_outcome(name_, *conclusion_);
  return {name_, conclusion_->pending};
}

void Work::rollback() {
  if (conclusion_ && conclusion_->outcome == Outcome::RolledBack) return;
  require_open("roll back");
  abandon();
}

bool Work::abandon() {
  if (!origin_.is_here()) return false;
  if (std::optional<xa::Committer::Work> work = std::exchange(in_flight_, std::nullopt)) {
    work->until = now() + options_.patience;
    drive(collect(*work, 0));
  }
  if (!conclusion_) drive(committer_.rollback({"the application rolled it back"}, now()));
  return conclusion_->outcome == Outcome::RolledBack && conclusion_->cause.retryable;
}

void Work::require_ours(std::string_view action) const {
  if (origin_.is_here()) return;
  throw UsageError(Misuse::InvalidArgument,
                   {name_, fmt::format("cannot {} transaction {}", action, name_),
                    "it belongs to the parent of this process"});
}

void Work::require_open(std::string_view action) const {
  require_ours(action);
  if (in_flight_) throw already_ended(name_, action, Outcome::Committed);
  if (conclusion_) throw already_ended(name_, action, conclusion_->outcome);
}

const xa::ResourceInfo& Work::admit(std::string_view resource, const Participant* connection,
                                    bool read_only) const {
  const auto refuse = [&](Misuse misuse, std::string detail) {
    return cannot_enlist(misuse, name_, resource, std::move(detail));
  };
  const std::vector<xa::ResourceInfo>& known = session_->welcome().resources;
  const auto info = std::ranges::find(known, resource, &xa::ResourceInfo::name);
  if (info == known.end()) {
    std::vector<std::string_view> names;
    names.reserve(known.size());
    for (const xa::ResourceInfo& other : known) names.push_back(other.name);
    throw refuse(Misuse::UnknownResource,
                 fmt::format("tmd has no such resource, only {}", fmt::join(names, ", ")));
  }
  if (branches_.size() == xa::kMaxBranches) {
    throw refuse(Misuse::InvalidArgument,
                 fmt::format("a transaction has at most {} branches", xa::kMaxBranches));
  }
  if (!info->prepares && !read_only && committer_.has_last_resource()) {
    throw refuse(
        Misuse::SecondLastResource,
        "it has prepare = false, and a transaction can write through only one such branch");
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
  const xa::Time until = std::min(id_.begun + options_.timeout, now() + options_.patience);
  const std::optional<xa::Checked> answer =
      session_->ask<xa::Checked>(check, session_->deadline(until));
  if (committer_.overdue(now())) fail(xa::kTimeout);
  if (!answer) fail(xa::kDaemonLost);
  if (!answer->refusal.empty()) fail({answer->refusal, check.resource});
  pool_->approve(*session_, what);
}

void Work::fail(xa::Cause cause) {
  drive(committer_.rollback(std::move(cause), now()));
  throw_outcome(name_, *conclusion_);
}

void Work::drive(Step step, Until until) {
  while (!conclusion_) {
    if (auto* work = std::get_if<xa::Committer::Work>(&step);
        work && until == Until::Durable && only_visibility_remains(*work)) {
      launch(*work);
      committer_.promise();
      in_flight_ = std::move(*work);
      return;
    }
    std::visit(xa::Match{[&](const xa::Committer::Conclusion& end) { conclusion_ = end; },
                         [&](const auto& next) { step = take(next); }},
               step);
  }
  branches_.clear();
  pool_->give_back(std::move(session_));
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
  if (const std::optional<xa::Response> answer = session_->hear(session_->deadline(ask.until))) {
    if (std::holds_alternative<xa::Granted>(*answer)) return committer_.granted(now());
    if (const auto* report = std::get_if<xa::Report>(&*answer))
      return committer_.heard(*report, now());
  }
  return committer_.silence(now());
}

Work::Step Work::take(const xa::Committer::Poll& poll) {
  std::this_thread::sleep_until(session_->deadline(poll.at));
  const Deadline deadline = session_->deadline(poll.until);
  std::optional<xa::Report> report;
  try {
    report = session_->channel().is_open() ? session_->ask<xa::Report>(xa::Inquire{name_}, deadline)
                                           : pool_->inquire(name_, xa::Duration::zero(), deadline);
  } catch (const Unavailable&) {
    // The daemon is not back yet.
  }
  return report ? committer_.heard(*report, now()) : committer_.silence(now());
}

Work::Step Work::take(const xa::Request& notice) {
  const bool sent = session_->tell(notice);
  return committer_.told(sent, now());
}

}  // namespace tmd::client
