#include "tests/simulation/client.hpp"

#include <algorithm>

namespace tmd::simulation {
namespace {

using xa::Operation;
using Status = xa::Reply::Status;

constexpr Duration kAmple = 10s;

}  // namespace

Client::Client(Surroundings& around, std::string name)
    : name(std::move(name)), around_(around), stage_(around.stage), thread_(stage_, host) {}

void Client::transact(int count) {
  thread_.start([this, count] {
    for (int i = 0; i < count; ++i) {
      thread_.sleep(stage_.chance(25) ? stage_.a_while() : stage_.up_to(5ms));
      if (connect(stage_.now() + kAmple)) run_transaction();
    }
  });
}

void Client::inquire_at_random(int count) {
  thread_.start([this, count] {
    for (int i = 0; i < count; ++i) {
      thread_.sleep(stage_.a_while());
      std::deque<Transaction>& all = around_.referee.transactions();
      if (!all.empty()) inquire(stage_.chance(50) ? all.back() : stage_.any_of(all));
    }
  });
}

void Client::inquire_about_all() {
  thread_.start([this] {
    for (const Transaction& tx : around_.referee.transactions()) inquire(tx);
  });
}

void Client::crash() {
  host.alive = false;
  thread_.kill();
  if (session_) session_->daemon.hang_up(*session_);
  for (const Part& part : parts_) part.database->hang_up(*part.backend);
}

void Client::begin(Duration timeout, Duration patience) {
  const xa::TxId id{welcome_.log, stage_.now() + welcome_skew_, welcome_.incarnation,
                    welcome_.session, ++sequence_};
  Transaction& tx = around_.referee.begin(id, stage_.now() + timeout);
  enter(tx, tx.roles.front());
  committer_.emplace(id.begun, id.begun + timeout, patience, welcome_.overlap);
  if (stage_.tracing()) {
    stage_.trace(name, "begins {} = {} on session {}, for {} ms", tx_->name, id.str(), id.session,
                 timeout.count());
  }
  tell(xa::Begin{id.sequence, id.begun, timeout});
}

void Client::run_transaction() {
  const Duration timeout = pick({10ms, 25ms, 200ms, 2s, kAmple, kAmple});
  begin(timeout, pick({10ms, 100ms, 1500ms}));

  bool enlisted = true;
  const int first = stage_.below(static_cast<int>(around_.databases.size()));
  const bool shares = !around_.services.empty() && stage_.chance(85);
  const int count =
      std::min<int>(shares ? stage_.one_of({0, 1, 1, 2}) : stage_.one_of({1, 2, 2, 2, 3}),
                    static_cast<int>(around_.databases.size()));
  for (int i = 0; i < count && enlisted; ++i) {
    enlisted = enlist(around_.databases[(first + i) % around_.databases.size()], stage_.chance(88));
  }
  if (shares && enlisted) enlisted = call_services();
  thread_.sleep(around_.peaceful ? 0ms : stage_.latency());

  const bool commits = enlisted && stage_.chance(95);
  if (commits && stage_.chance(30)) start_ahead();
  const Committer::Conclusion conclusion =
      drive(commits ? committer_->commit(now()) : committer_->rollback({"given up"}, now()));
  stage_.trace(name, "{} ends: {} ({})", tx_->name, to_string(conclusion.outcome),
               conclusion.cause.reason);
  around_.referee.concluded(*tx_, *role_, conclusion);
  if (around_.peaceful && (!enlisted || (commits && conclusion.outcome != Outcome::Committed))) {
    throw Violation("{} fails though nothing went wrong: {}", tx_->name, conclusion.cause.reason);
  }
  this->count(conclusion);
  parts_.clear();
}

Duration Client::pick(std::initializer_list<Duration> durations) {
  return around_.peaceful ? kAmple : stage_.one_of(durations);
}

void Client::enter(Transaction& tx, Role& role) {
  stage_.end_lull();
  skew_ = welcome_skew_;
  session_->tx = tx_ = &tx;
  session_->role = role_ = &role;
  role.attended = !session_->cut;
  tx_session_ = session_;
  sent_intent_ = false;
  ahead_.clear();
}

bool Client::enlist(Database& database, bool writes) {
  if (committer_->overdue(now()) || !have_checked(database, std::nullopt)) return false;
  const xa::ResourceInfo& info = database.info;
  const xa::BranchNumber number = committer_->next_number();
  thread_.sleep(std::max(stage_.latency(), database.host.paused_until - stage_.now()));
  Branch& branch =
      tx_->branches.emplace_back(Branch{*tx_,
                                        *role_,
                                        {tx_->id, number, info.name},
                                        fmt::format("{}.{}.{}", tx_->name, number, info.name),
                                        writes,
                                        writes && info.has_tables()});
  if (!writes) stage_.trace(name, "{} only reads", branch.name);
  const Backend& backend =
      *parts_.emplace_back(Part{&database, &database.start(branch, thread_)}).backend;
  if (view_) add_to_view(database);
  committer_->add(info, writes);
  if (!backend.connected) return false;
  thread_.sleep(stage_.latency());
  return have_checked(database, number) && tell(xa::Enlisted{info.name, !writes});
}

bool Client::have_checked(const Database& database, std::optional<xa::BranchNumber> branch) {
  const std::tuple what(&session_->daemon, &database, branch ? database.restarts() : -1);
  if (around_.approvals.contains(what)) return true;
  stage_.end_lull();
  if (!tell(xa::Check{database.info.name, branch})) return false;
  const std::optional<xa::Response> answer = hear(tx_->deadline);
  if (!answer || !std::get<xa::Checked>(*answer).refusal.empty()) return false;
  around_.approvals.insert(what);
  return true;
}

Client::Committer::Conclusion Client::drive(Step step) {
  while (!std::holds_alternative<Committer::Conclusion>(step)) step = advance(step);
  return std::get<Committer::Conclusion>(step);
}

Client::Step Client::advance(const Step& step) {
  if (!std::holds_alternative<Committer::Poll>(step)) {
    stage_.moment();
    thread_.sleep(stage_.up_to(1ms));
  }
  return std::visit(xa::Match{[](const Committer::Conclusion& end) { return Step(end); },
                              [this](const auto& next) { return take(next); }},
                    step);
}

void Client::count(const Committer::Conclusion& conclusion) {
  if (conclusion.outcome == Outcome::RolledBack) stage_.saw("a client is told: rolled back", name);
  if (conclusion.outcome == Outcome::Unknown) stage_.saw("a client is told: unknown", name);
  if (conclusion.outcome == Outcome::Mixed) stage_.saw("a client is told: mixed", name);
  if (conclusion.outcome != Outcome::Committed) return;
  if (!conclusion.pending.empty()) stage_.saw("a receipt names a pending branch", name);
  const auto writers = std::ranges::count_if(tx_->branches, &Branch::writes);
  if (std::ranges::any_of(tx_->branches, [this](const Branch& branch) {
        return branch.writes && &branch.role != role_;
      })) {
    return stage_.saw(!sent_intent_ ? Situation("a classic commit with a joined writer")
                      : committer_->has_last_resource()
                          ? Situation("a last-resource commit with a joined writer")
                          : Situation("an overlapped commit with a joined writer"),
                      name);
  }
  if (writers == 1 && tx_->roles.size() > 1) stage_.saw("a one-phase commit that was shared", name);
  stage_.saw(writers == 0                      ? Situation("a read-only commit")
             : writers == 1                    ? Situation("a one-phase commit")
             : !sent_intent_                   ? Situation("a classic commit")
             : committer_->has_last_resource() ? Situation("a last-resource commit")
                                               : Situation("an overlapped commit"),
             name);
}

// As an HTTP caller does, whose request to commit then travels for a while.
void Client::start_ahead() {
  ahead_ = committer_->head_start();
  if (ahead_.empty()) return;
  stage_.saw("a client takes a head start", name);
  committer_->take_head_start();
  send(ahead_);
  stage_.moment();
  thread_.sleep(around_.peaceful ? 0ms : stage_.latency());
}

// A process can die between two sends.
void Client::send(const std::vector<Committer::Command>& commands) {
  for (const auto& [number, operation] : commands) {
    parts_[number].database->send(*parts_[number].backend, operation);
    thread_.sleep(stage_.one_of({0ms, 0ms, 1ms}));
  }
}

Client::Step Client::take(const Committer::Work& work) {
  if (ahead_.empty()) {
    send(work.commands);
  } else if (!std::ranges::equal(
                 std::exchange(ahead_, {}), work.commands, [](auto one, auto other) {
                   return one.branch == other.branch && one.operation == other.operation;
                 })) {
    throw Violation("the first work of {} is not its head start", tx_->name);
  }
  if (work.commands.front().operation == Operation::CommitPrepared && !committer_->is_joiner() &&
      stage_.chance(20)) {
    stage_.saw("a commit returns as soon as it is durable", name);
    committer_->promise();
    around_.referee.claimed(*tx_, Outcome::Committed, "its client, early,");
  }
  std::vector<xa::Reply> replies;
  for (const auto& [number, operation] : work.commands) {
    Backend& backend = *parts_[number].backend;
    thread_.wait_for([&] { return backend.reply.has_value(); }, truly(work.until));
    const Status status = backend.reply.value_or(Status::Lost);
    const bool votes = operation == Operation::Prepare || operation == Operation::CommitOnePhase;
    if (status == Status::Lost || (status == Status::Refused && !votes)) {
      stage_.trace(name, "closes the connection of {}", backend.branch.name);
      parts_[number].database->hang_up(backend);
    }
    replies.push_back({status});
  }
  return committer_->worked(replies, now());
}

Client::Step Client::take(const Committer::Ask& ask) {
  if (std::holds_alternative<xa::Abort>(ask.request)) role_->attended = false;
  if (session_ != tx_session_ || !tell(ask.request)) return committer_->unsent(now());
  const std::optional<xa::Response> answer = hear(truly(ask.until));
  return committer_->answered(answer, now());
}

Client::Step Client::take(const Committer::Poll& poll) {
  thread_.sleep(poll.at - now() + stage_.lull() / 2);
  const std::optional<xa::Report> report = ask_about(*tx_, truly(poll.until));
  return committer_->answered(report, now());
}

Client::Step Client::take(const xa::Request& notice) {
  if (std::holds_alternative<xa::Intent>(notice)) {
    sent_intent_ = true;
  } else {
    role_->attended = false;
  }
  return committer_->told(session_ == tx_session_ && tell(notice), now());
}

void Client::inquire(const Transaction& tx) {
  stage_.trace(name, "asks about {}", tx.name);
  const std::optional<xa::Report> report = ask_about(tx, stage_.now() + kAmple);
  if (!report) return;
  const Outcome outcome = report->outcome;
  if (outcome == Outcome::Committed) stage_.saw("an inquiry is answered: committed", name);
  if (outcome == Outcome::RolledBack) stage_.saw("an inquiry is answered: rolled back", name);
  if (outcome == Outcome::Unknown) stage_.saw("an inquiry is answered: unknown", name);
}

std::optional<xa::Report> Client::ask_about(const Transaction& tx, Time until) {
  if (!connect(stage_.now()) || !tell(xa::Inquire{tx.id.str()})) return std::nullopt;
  const std::optional<xa::Response> answer = hear(until);
  return answer ? std::optional(std::get<xa::Report>(*answer)) : std::nullopt;
}

bool Client::connect(Time until) {
  if (session_ && session_->client_open) return true;
  for (int attempts = 0; !around_.daemons.back().host.alive; ++attempts) {
    if (stage_.now() >= until) return false;
    thread_.sleep(xa::backoff(attempts, 2ms, 1s));
  }
  Daemon& any = stage_.any_of(around_.daemons);  // a deposed leader still takes sessions
  session_ = &(any.host.alive ? any : around_.daemons.back()).connect(thread_);
  tell(xa::Hello{});
  std::optional<xa::Response> answer = hear(std::max(until, stage_.now() + 1s));
  if (!answer) return false;
  welcome_ = std::get<xa::Welcome>(std::move(*answer));
  welcome_skew_ = welcome_.now - stage_.now();
  sequence_ = 0;
  return session_->client_open;
}

bool Client::tell(xa::Request request) {
  if (session_->client_open) session_->daemon.send(*session_, std::move(request));
  return session_->client_open;
}

// A session that does not answer in time is closed.
std::optional<xa::Response> Client::hear(Time until) {
  thread_.wait_for([this] { return session_->response || !session_->client_open; }, until);
  if (!session_->response) session_->daemon.hang_up(*session_);
  return std::exchange(session_->response, std::nullopt);
}

}  // namespace tmd::simulation
