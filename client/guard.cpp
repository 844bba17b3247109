// client/guard.cpp: runs adapters/guard/ on an application's connection.
#include <tmd/guard.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "adapters/guard/sql.hpp"
#include "adapters/mysql/error_codes.hpp"
#include "adapters/mysql/sql.hpp"
#include "adapters/postgres/sql.hpp"
#include "xa/problem.hpp"
#include "xa/wire.hpp"

namespace tmd {
namespace {

using guard::Call;

constexpr int kMostLockAttempts = 20;
constexpr std::size_t kMaxGuardedResult = 1 << 20;

UsageError guard_misuse(Misuse misuse, std::string summary, std::string hint = {}) {
  return {misuse, {.summary = std::move(summary), .hint = std::move(hint)}};
}

// Rolls back unless it has committed.
class GuardTransaction {
 public:
  GuardTransaction(const Guard::Borrow& borrow, const GuardOptions& options)
      : connection_(usable(borrow())), sql(connection_->dialect(), options.schema) {}

  GuardTransaction(const GuardTransaction&) = delete;
  GuardTransaction& operator=(const GuardTransaction&) = delete;
  ~GuardTransaction() { rollback(); }

  void begin(Isolation isolation) {
    for (const std::string& statement : sql.begin(isolation)) run(statement);
    open_ = true;
  }

  std::vector<std::vector<std::string>> run(const std::string& statement) {
    Result result = attempt(statement);
    if (!result.error) return std::move(result.rows);
    if (!open_ && result.error->code == mysql::kTransactionInProgress) throw in_transaction();
    throw rolled_back(*result.error);
  }

  // The savepoint shows afterwards that the transaction is still the same.
  void start_work() { run("SAVEPOINT tmd_guard"); }
  void end_work(bool undo) {
    const Result result =
        attempt(undo ? "ROLLBACK TO SAVEPOINT tmd_guard" : "RELEASE SAVEPOINT tmd_guard");
    if (!result.error) return;
    if (lost(*result.error) || result.error->sqlstate == "25P02") throw rolled_back(*result.error);
    throw OutcomeUnknown({.summary = "the guarded work has ended its transaction",
                          .detail = xa::describe(*result.error),
                          .hint = "It must not commit, roll back, or go on after a deadlock."});
  }

  void commit() {
    const Result result = attempt(sql.commit());
    open_ = false;
    if (!result.error) return;
    if (postgres() && !lost(*result.error)) throw rolled_back(*result.error);
    throw OutcomeUnknown({.summary = "the guarded work may or may not be committed",
                          .detail = xa::describe(*result.error),
                          .hint = "Repeat the call. It takes effect once."});
  }

  void rollback() noexcept {
    if (!std::exchange(open_, false) || connection_->state() == Connection::State::Broken) return;
    if (attempt(sql.rollback()).error) connection_->close();
  }

 private:
  static UsageError in_transaction() {
    return guard_misuse(Misuse::OpenTransaction, "the guard's connection is in a transaction",
                        "Commit or roll back first.");
  }

  static std::unique_ptr<Connection> usable(std::unique_ptr<Connection> connection) {
    if (!connection || connection->state() == Connection::State::Broken) {
      throw guard_misuse(Misuse::InvalidConnection, "the guard's connection is closed or broken");
    }
    if (connection->state() == Connection::State::InTransaction) throw in_transaction();
    return connection;
  }

  Result attempt(const std::string& statement) noexcept {
    try {
      return connection_->run(statement);
    } catch (const std::exception& failure) {
      connection_->close();
      return {.error = DatabaseError{.message = failure.what()}};
    }
  }

  bool postgres() const { return connection_->dialect() == Dialect::PostgreSQL; }
  bool lost(const DatabaseError& error) const {
    return postgres() ? postgres::connection_lost(error) : mysql::connection_lost(error);
  }

  static RolledBack rolled_back(const DatabaseError& error) {
    const bool missing = error.sqlstate == "42P01" || error.code == mysql::kNoSuchTable;
    const bool conflict = error.sqlstate == "40001" || error.sqlstate == "40P01" ||
                          error.code == mysql::kDeadlock || error.code == mysql::kSnapshotConflict;
    return {{.summary = "the guarded work was rolled back",
             .detail = xa::describe(error),
             .hint = missing ? "Call create_table() once." : ""},
            "",
            error,
            conflict};
  }

  std::unique_ptr<Connection> connection_;
  bool open_ = false;

 public:
  const guard::Sql sql;
};

// Those who wait for a new row can still deadlock if its writer rolls back. No work has run yet.
guard::Row lock_row(GuardTransaction& tx, std::string_view id, const GuardOptions& options) {
  for (int attempt = 1;; ++attempt) {
    try {
      tx.begin(options.isolation);
      tx.run(tx.sql.lock(id, options.keep));
      const std::vector<std::string> columns = tx.run(tx.sql.read(id)).at(0);
      if (auto row = guard::Sql::row_of(columns.at(0), columns.at(1))) return std::move(*row);
      throw Error({.summary = "a later release of tmd has written this id's row in tmd_guard"});
    } catch (const RolledBack& error) {
      if (!error.retryable() || attempt == kMostLockAttempts) throw;
      tx.rollback();
    }
  }
}

// A refusal of an action stays, because a copy of the request may still be on its way.
Guarded run_work(GuardTransaction& tx, std::string_view id, Call call, const Guard::Work& work) {
  Guarded guarded;
  tx.start_work();
  try {
    guarded.result = work();
  } catch (const Refusal& refusal) {
    guarded = {Guarded::Verdict::Refused, refusal.what()};
  }
  const bool refused = guarded.verdict == Guarded::Verdict::Refused;
  if (refused && call != Call::Action) return guarded;
  if (guarded.result.size() > kMaxGuardedResult) {
    throw guard_misuse(Misuse::InvalidArgument,
                       fmt::format("a guarded result has at most {} bytes", kMaxGuardedResult));
  }
  tx.end_work(refused);
  if (call == Call::Action && (refused || !guarded.result.empty())) {
    tx.run(tx.sql.write(id, {refused ? guard::State::Fenced : guard::State::Done, guarded.result}));
  }
  tx.commit();
  return guarded;
}

Guarded guarded_call(const Guard::Borrow& borrow, const GuardOptions& options, std::string_view id,
                     Call call, const Guard::Work& work) {
  if (id.empty() || id.size() > guard::kMaxId || id.find('\0') != std::string_view::npos ||
      xa::utf8(std::string(id)) != id) {
    throw guard_misuse(Misuse::InvalidArgument,
                       fmt::format("a guarded id is 1 to {} bytes of UTF-8", guard::kMaxId));
  }
  GuardTransaction tx(borrow, options);
  const guard::Row row = lock_row(tx, id, options);
  const auto [verdict, next] = guard::rule(call, row.state);
  if (next != row.state) tx.run(tx.sql.write(id, {next, row.result}));
  if (verdict == guard::Verdict::Run) return run_work(tx, id, call, work);
  if (next != guard::State::New) tx.commit();

  if (verdict == guard::Verdict::Repeated) return {Guarded::Verdict::Repeated, row.result};
  if (verdict == guard::Verdict::Needless) return {Guarded::Verdict::Needless, ""};
  if (row.state == guard::State::Fenced && !row.result.empty()) {
    return {Guarded::Verdict::Refused, row.result};
  }
  return {Guarded::Verdict::Refused, row.state == guard::State::New ? "the action has not run"
                                     : row.state == guard::State::Confirmed
                                         ? "the step is confirmed"
                                         : "the step is compensated"};
}

}  // namespace

Guard::Guard(Borrow borrow, GuardOptions options)
    : borrow_(std::move(borrow)), options_(std::move(options)) {
  if (options_.keep < std::chrono::seconds(1) || options_.keep > std::chrono::years(1000)) {
    throw guard_misuse(Misuse::InvalidArgument, "keep must be from a second to 1000 years");
  }
}

void Guard::create_table() const {
  GuardTransaction tx(borrow_, options_);
  tx.begin(Isolation::Default);
  tx.run(tx.sql.definition());
  tx.commit();
}

Guarded Guard::step(std::string_view idempotency_key, const Work& work) const {
  const std::size_t dot = idempotency_key.rfind('.');
  for (const Call call : {Call::Action, Call::Compensation, Call::Confirmation}) {
    if (dot != std::string_view::npos && idempotency_key.substr(dot + 1) == guard::name_of(call)) {
      return guarded_call(borrow_, options_, idempotency_key.substr(0, dot), call, work);
    }
  }
  throw guard_misuse(Misuse::InvalidArgument,
                     fmt::format("\"{}\" is not the Idempotency-Key of a saga's step",
                                 xa::printable(idempotency_key.substr(0, guard::kMaxId))),
                     "It ends in .action, .compensation or .confirm. For other ids, use once().");
}

Guarded Guard::once(std::string_view id, const Work& work) const {
  return guarded_call(borrow_, options_, id, Call::Action, work);
}

std::size_t Guard::prune() const {
  GuardTransaction tx(borrow_, options_);
  std::size_t pruned = 0;
  for (std::string after;;) {
    tx.begin(Isolation::ReadCommitted);
    std::vector<std::string> ids;
    for (const auto& row : tx.run(tx.sql.expired(after))) {
      ids.push_back(guard::Sql::decode(row.at(0)));
    }
    if (!ids.empty()) tx.run(tx.sql.erase(ids, true));
    tx.commit();
    pruned += ids.size();
    if (ids.size() < guard::kPruneBatch) return pruned;
    after = ids.back();
  }
}

}  // namespace tmd
