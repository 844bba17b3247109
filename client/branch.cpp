#include "client/branch.hpp"

#include <utility>

#include "adapters/mysql/sql.hpp"
#include "adapters/postgres/sql.hpp"

namespace tmd::client {
namespace {

using State = Connection::State;

std::vector<Result> run_one_by_one(Connection& connection, const xa::Script& script) {
  std::vector<Result> results;
  for (const std::string& statement : script.statements) {
    results.push_back(connection.run(statement));
    if (results.back().error && script.stops_at_error) break;
  }
  return results;
}

// An error without a number or a state reads as a lost connection in every dialect.
Result driver_failure(const std::exception& error) {
  return {.error = DatabaseError{.message = error.what()}};
}

}  // namespace

Branch::Branch(xa::BranchSpec spec, std::unique_ptr<Connection> connection)
    : spec_(std::move(spec)),
      connection_(std::move(connection)),
      pipeline_(dynamic_cast<PipelinedConnection*>(connection_.get())),
      sql_(connection_->dialect() == Dialect::PostgreSQL ? &postgres::branch_sql()
                                                         : &mysql::branch_sql()) {}

// Unless the connection is surely idle, the start may be refused, and then what was pipelined
// behind it would run in the application's own transaction.
xa::Started Branch::start(Deadline deadline) {
  run(sql_->start(spec_), pipeline_ && connection_->state() == State::Idle, false);
  xa::Started started = sql_->read_start(spec_, results(deadline));
  if (started.untouched) {
    run(sql_->script(xa::Operation::Abandon, spec_), false, false);
    results(deadline);
  } else if (started.reply.status == xa::Reply::Status::Lost) {
    connection_->close();
  }
  return started;
}

void Branch::launch(xa::Operation operation, bool in_background) {
  operation_ = operation;
  // PostgreSQL ends a transaction whose PREPARE or COMMIT fails, and warns of a ROLLBACK after it.
  needless_ = operation == xa::Operation::Rollback &&
              connection_->dialect() == Dialect::PostgreSQL && connection_->state() == State::Idle;
  if (needless_) return;
  earlier_error_ = connection_->last_error();
  xa::Script script = sql_->script(operation, spec_);
  const bool pipelined = pipeline_ && !script.statements.empty();
  run(std::move(script), pipelined, in_background && blocks());
}

xa::Reply Branch::collect(Deadline deadline) {
  if (needless_) return {xa::Reply::Status::Done};
  xa::Reply reply = sql_->read(operation_, results(deadline), earlier_error_);
  const bool more_follows =
      operation_ == xa::Operation::Prepare ||
      (operation_ == xa::Operation::CommitOnePhase && reply.status == xa::Reply::Status::Refused);
  if (reply.status == xa::Reply::Status::Lost || (!more_follows && !reusable_after(reply))) {
    connection_->close();
  }
  return reply;
}

void Branch::run(xa::Script script, bool pipelined, bool in_background) {
  try {
    if (pipelined) return pipeline_->send(script.statements);
    running_ = std::async(in_background ? std::launch::async : std::launch::deferred,
                          run_one_by_one, std::ref(*connection_), std::move(script));
  } catch (const std::exception& error) {
    std::promise<std::vector<Result>> failed;
    failed.set_value({driver_failure(error)});
    running_ = failed.get_future();
  }
}

std::vector<Result> Branch::results(Deadline deadline) {
  try {
    return running_.valid() ? running_.get() : pipeline_->receive(deadline);
  } catch (const std::exception& error) {
    return {driver_failure(error)};
  }
}

bool Branch::reusable_after(const xa::Reply& reply) const {
  const State state = connection_->state();
  return state == State::Idle ||
         (state == State::Unknown && reply.status == xa::Reply::Status::Done);
}

}  // namespace tmd::client
