#include "client/branch.hpp"

#include <functional>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "adapters/mysql/sql.hpp"
#include "adapters/postgres/sql.hpp"
#include "client/helpers.hpp"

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

class SqlDriver final : public xa::BranchDriver {
 public:
  SqlDriver(xa::BranchSpec spec, std::unique_ptr<Connection> connection)
      : spec_(std::move(spec)),
        connection_(std::move(connection)),
        pipeline_(dynamic_cast<PipelinedConnection*>(connection_.get())),
        sql_(connection_->dialect() == Dialect::PostgreSQL ? postgres::branch_sql()
             : spec_.snapshot                              ? mysql::snapshot_sql()
                                                           : mysql::branch_sql()) {}

  ~SqlDriver() override {
    if (with_helper_.valid()) with_helper_.wait();
  }

  Need need() const override { return pipeline_ ? Need::Nothing : Need::AnyThread; }

  // Unless the connection is surely idle, the start may be refused, and then what was pipelined
  // behind it would run in the application's own transaction.
  xa::Started start(Deadline deadline) override {
    run(sql_.start(spec_), pipeline_ && connection_->state() == State::Idle, false);
    xa::Started started = sql_.read_start(spec_, results(deadline));
    if (started.untouched) {
      run(sql_.script(xa::Operation::Abandon, spec_), false, false);
      results(deadline);
    } else if (started.reply.status == xa::Reply::Status::Lost) {
      connection_->close();
    }
    return started;
  }

  void launch(xa::Operation operation, bool in_background) override {
    operation_ = operation;
    if (sql_.moot(operation, *connection_)) {
      foregone_ = {xa::Reply::Status::Done};
      return;
    }
    earlier_error_ = connection_->last_error();
    if (earlier_error_ && xa::is_vote(operation)) foregone_ = sql_.veto(*earlier_error_);
    if (foregone_) return;
    xa::Script script = sql_.script(operation, spec_);
    const bool pipelined = pipeline_ && !script.statements.empty();
    run(std::move(script), pipelined, in_background && !pipeline_);
  }

  xa::Reply collect(Deadline deadline) override {
    using Status = xa::Reply::Status;
    if (auto reply = std::exchange(foregone_, std::nullopt)) return std::move(*reply);
    xa::Reply reply = sql_.read(operation_, results(deadline), earlier_error_);
    if (reply.status == Status::Lost ||
        (!xa::more_follows(operation_, reply) && !reusable_after(reply))) {
      connection_->close();
    }
    return reply;
  }

 private:
  void run(xa::Script script, bool pipelined, bool in_background) {
    try {
      if (pipelined) {
        pipeline_->send(script.statements);
      } else if (in_background) {
        std::packaged_task<std::vector<Result>()> errand(
            std::bind_front(run_one_by_one, std::ref(*connection_), std::move(script)));
        std::future<std::vector<Result>> results = errand.get_future();
        hand_to_helper(Errand(std::move(errand)));
        with_helper_ = std::move(results);
      } else {
        deferred_ = std::move(script);
      }
    } catch (const std::exception& error) {
      unsent_ = driver_failure(error);
    }
  }

  std::vector<Result> results(Deadline deadline) {
    try {
      if (auto failure = std::exchange(unsent_, std::nullopt)) return {std::move(*failure)};
      if (auto script = std::exchange(deferred_, std::nullopt)) {
        return run_one_by_one(*connection_, *script);
      }
      return with_helper_.valid() ? with_helper_.get() : pipeline_->receive(deadline);
    } catch (const std::exception& error) {
      return {driver_failure(error)};
    }
  }

  bool reusable_after(const xa::Reply& reply) const {
    const State state = connection_->state();
    return state == State::Idle ||
           (state == State::Unknown && reply.status == xa::Reply::Status::Done);
  }

  xa::BranchSpec spec_;
  std::unique_ptr<Connection> connection_;
  PipelinedConnection* pipeline_;
  const xa::BranchSql& sql_;
  xa::Operation operation_ = xa::Operation::Rollback;
  std::optional<xa::Reply> foregone_;  // of an operation that sent nothing
  std::optional<DatabaseError> earlier_error_;

  // Where the operation's statements are, unless they are in the pipeline.
  std::optional<Result> unsent_;
  std::optional<xa::Script> deferred_;
  std::future<std::vector<Result>> with_helper_;
};

}  // namespace

Branch make_branch(xa::BranchSpec spec, std::unique_ptr<Participant> participant) {
  if (participant->dialect() == Dialect::XOpen) {
    return dynamic_cast<xa::SelfDriven&>(*participant).drive(std::move(spec));
  }
  std::unique_ptr<Connection> connection(&dynamic_cast<Connection&>(*participant));
  std::ignore = participant.release();
  return std::make_unique<SqlDriver>(std::move(spec), std::move(connection));
}

}  // namespace tmd::client
