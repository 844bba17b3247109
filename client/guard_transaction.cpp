#include "client/guard_transaction.hpp"

#include <utility>

#include "adapters/mysql/error_codes.hpp"
#include "adapters/mysql/sql.hpp"
#include "adapters/postgres/sql.hpp"
#include "xa/problem.hpp"

namespace tmd::client {
namespace {

UsageError guard_in_transaction() {
  return guard_misuse(Misuse::OpenTransaction, "the guard's connection is in a transaction",
                      "Commit or roll back first.");
}

std::unique_ptr<Connection> fit_for_guard(std::unique_ptr<Connection> connection) {
  if (!connection || connection->state() == Connection::State::Broken) {
    throw guard_misuse(Misuse::InvalidConnection, "the guard's connection is closed or broken");
  }
  if (connection->state() == Connection::State::InTransaction) throw guard_in_transaction();
  return connection;
}

RolledBack guard_rolled_back(const DatabaseError& error) {
  const bool missing = error.sqlstate == "42P01" || error.code == mysql::kNoSuchTable;
  const bool conflict = postgres::is_conflict(error) || error.code == mysql::kDeadlock ||
                        error.code == mysql::kSnapshotConflict;
  return {{.summary = "the guarded work was rolled back",
           .detail = xa::describe(error),
           .hint = missing ? "create_table() makes tmd_guard, and the daemon tmd_inbox." : ""},
          "",
          error,
          conflict};
}

}  // namespace

UsageError guard_misuse(Misuse misuse, std::string summary, std::string hint) {
  return {misuse, {.summary = std::move(summary), .hint = std::move(hint)}};
}

GuardTransaction::GuardTransaction(const Guard::Borrow& borrow, const GuardOptions& options)
    : connection_(fit_for_guard(borrow())), sql(dialect(), options.schema) {}

void GuardTransaction::begin(Isolation isolation) {
  for (const std::string& statement : sql.begin(isolation)) run(statement);
  open_ = true;
}

std::vector<std::vector<std::string>> GuardTransaction::run(const std::string& statement) {
  Result result = attempt(statement);
  if (!result.error) return std::move(result.rows);
  if (!open_ && result.error->code == mysql::kTransactionInProgress) throw guard_in_transaction();
  throw guard_rolled_back(*result.error);
}

void GuardTransaction::start_work() { run(guard::Sql::kStartWork); }

void GuardTransaction::end_work(bool undo) {
  const Result result = attempt(undo ? guard::Sql::kUndoWork : guard::Sql::kKeepWork);
  if (!result.error) return;
  if (lost(*result.error) || result.error->sqlstate == postgres::kAborted) {
    throw guard_rolled_back(*result.error);
  }
  throw OutcomeUnknown({.summary = "the guarded work has ended its transaction",
                        .detail = xa::describe(*result.error),
                        .hint = "It must not commit, roll back, or go on after a deadlock."});
}

void GuardTransaction::commit() {
  const Result result = attempt(sql.commit());
  open_ = false;
  if (!result.error) return;
  if (dialect() == Dialect::PostgreSQL && !lost(*result.error) &&
      !postgres::is_interrupt(*result.error)) {
    throw guard_rolled_back(*result.error);
  }
  throw OutcomeUnknown({.summary = "the guarded work may or may not be committed",
                        .detail = xa::describe(*result.error),
                        .hint = "Repeat the call. It takes effect once."});
}

void GuardTransaction::rollback() noexcept {
  if (!std::exchange(open_, false) || connection_->state() == Connection::State::Broken) return;
  if (attempt(sql.rollback()).error) connection_->close();
}

Result GuardTransaction::attempt(const std::string& statement) noexcept {
  try {
    return connection_->run(statement);
  } catch (const std::exception& failure) {
    connection_->close();
    return {.error = DatabaseError{.message = failure.what()}};
  }
}

bool GuardTransaction::lost(const DatabaseError& error) const {
  return dialect() == Dialect::PostgreSQL ? postgres::connection_lost(error)
                                          : mysql::connection_lost(error);
}

}  // namespace tmd::client
