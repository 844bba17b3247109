#include "tmd/api/remote_branch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "adapters/mysql/sql.hpp"
#include "adapters/postgres/sql.hpp"
#include "tmd/api/exchange.hpp"
#include "xa/messages.hpp"

namespace tmd::daemon {
namespace {

// A server that is going down can send an ordinary error first, for an operation that then takes
// effect. Only the loss of the connection gives it away.
constexpr const char* kProbe = "SELECT 1";

constexpr const char* kNotIdle = "the connection was already in a transaction";

std::string text_of(const google::protobuf::Value& value) {
  using Value = google::protobuf::Value;
  switch (value.kind_case()) {
    case Value::kStringValue: return value.string_value();
    case Value::kNumberValue: return fmt::format("{}", value.number_value());
    case Value::kBoolValue: return value.bool_value() ? "1" : "0";
    case Value::kNullValue: return {};
    default: throw Rejection(HttpStatus::BadRequest, "a row holds an object or an array");
  }
}

Result result_of(const api::Result& message) {
  Result result{message.tag()};
  for (const google::protobuf::ListValue& row : message.rows()) {
    std::ranges::transform(row.values(), std::back_inserter(result.rows.emplace_back()), text_of);
  }
  if (message.has_error()) {
    const api::DatabaseError& error = message.error();
    result.error = {error.sqlstate().size() == 5 ? error.sqlstate() : "", std::max(error.code(), 0),
                    error.message().substr(0, xa::kMaxText)};
  }
  return result;
}

bool any_failed(const std::vector<Result>& results) {
  return std::ranges::any_of(results, [](const Result& each) { return each.error.has_value(); });
}

// Of a start on PostgreSQL. BEGIN itself fails if the transaction has failed, or if it is too late
// to set the isolation level.
bool met_a_transaction(const std::vector<Result>& results) {
  if (!any_failed(results)) return !results[results.size() - 2].rows.empty();
  return std::ranges::any_of(results, [](const Result& each) {
    return each.error && (each.error->sqlstate == "25P02" || each.error->sqlstate == "25001");
  });
}

}  // namespace

RemoteBranch::RemoteBranch(std::uint32_t connection, const xa::ResourceInfo& resource,
                           xa::BranchSpec spec)
    : connection_(connection),
      resource_(resource),
      spec_(std::move(spec)),
      sql_(resource.dialect == Dialect::PostgreSQL ? &postgres::branch_sql()
                                                   : &mysql::branch_sql()) {}

void RemoteBranch::start() {
  script_ = sql_->start(spec_);
  if (resource_.dialect != Dialect::PostgreSQL) return;
  script_.statements.emplace(script_.statements.end() - 1, postgres::kEarlierWrites);
}

void RemoteBranch::launch(xa::Operation operation) {
  operation_ = operation;
  results_.clear();
  if (spoiled_) {
    results_.push_back({.error = DatabaseError{.message = "the connection is closed"}});
  } else if (!untouched_) {
    script_ = sql_->script(operation, spec_);
  }
}

api::Task RemoteBranch::task() const {
  api::Task task = task_of(script_);
  if (operation_ == xa::Operation::CommitPrepared) {
    task.set_proof(std::string(sql_->proof_of_second_phase()));
  }
  return task;
}

api::Task RemoteBranch::task_for(xa::Operation operation) const {
  return task_of(sql_->script(operation, spec_));
}

api::Task RemoteBranch::task_of(const xa::Script& script) const {
  api::Task task;
  task.set_connection(connection_);
  task.mutable_statements()->Add(script.statements.begin(), script.statements.end());
  task.set_stop_at_error(script.stops_at_error);
  return task;
}

std::vector<Result> RemoteBranch::validated(const api::TaskResults& task) const {
  std::vector<Result> results;
  std::ranges::transform(task.results(), std::back_inserter(results), result_of);
  const std::size_t wanted = script_.statements.size();
  if (results.size() > wanted || (results.size() < wanted && !any_failed(results))) {
    throw Rejection(HttpStatus::BadRequest,
                    fmt::format("the task on \"{}\" has {} statements, and {} results came",
                                resource_.name, wanted, results.size()));
  }
  return results;
}

// Many drivers cut the tag short or hide it. It is a second safeguard: in a transaction that has
// failed, the script's first statement does too.
void RemoteBranch::take(std::vector<Result> results) {
  script_ = {};
  if (std::exchange(probing_, false)) {
    if (any_failed(results)) results_.push_back(std::move(results.front()));
    return;
  }
  results_ = std::move(results);
  if (!operation_) return;
  const std::string_view tag = sql_->tag_of_success(*operation_);
  if (tag.starts_with(results_.back().tag)) results_.back().tag = tag;
  probing_ = operation_ == xa::Operation::Prepare || operation_ == xa::Operation::CommitOnePhase;
  probing_ = probing_ && resource_.dialect == Dialect::PostgreSQL && any_failed(results_);
  if (probing_) script_ = {{kProbe}};
}

xa::Started RemoteBranch::started() {
  xa::Started started = sql_->read_start(spec_, results_);
  untouched_ = started.untouched;
  if (untouched_) started.reply.remark = kNotIdle;
  // After a mere ROLLBACK, the application's own COMMIT would seem to succeed.
  if (resource_.dialect == Dialect::PostgreSQL && met_a_transaction(results_)) {
    started.reply = {.status = xa::Reply::Status::Lost, .remark = kNotIdle};
  }
  spoiled_ = started.reply.status == xa::Reply::Status::Lost;
  return started;
}

xa::Reply RemoteBranch::reply() {
  if (untouched_) return {xa::Reply::Status::Done};
  xa::Reply reply = sql_->read(*operation_, results_, std::nullopt);
  spoiled_ = reply.status == xa::Reply::Status::Lost ||
             (reply.status == xa::Reply::Status::Refused && !xa::more_follows(*operation_, reply));
  return reply;
}

bool RemoteBranch::take_spoiled() { return spoiled_ && !std::exchange(closed_, true); }

}  // namespace tmd::daemon
