// workflows/sagas/calls_sql.cpp: a step on a database. An action that nobody has tried before takes
// two round trips: its guard row with its statements, and the commit.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "adapters/guard/sql.hpp"
#include "workflows/sagas/calls.hpp"

namespace tmd::sagas {
namespace {

using ErrorKind = xa::WorkError::Kind;
using ValueKind = xa::SqlValue::Kind;

constexpr std::chrono::seconds kChoreTimeout{10};

xa::SqlValue to_sql(const Json& value) {
  switch (value.kind) {
    case Json::Kind::Null: return {};
    case Json::Kind::Boolean: return {ValueKind::Boolean, value.text};
    case Json::Kind::Number: return {ValueKind::Number, value.text};
    case Json::Kind::String: return {ValueKind::Text, value.text};
    default: return {ValueKind::Text, value.str()};
  }
}

Json from_sql(const xa::SqlValue& value) {
  switch (value.kind) {
    case ValueKind::Null: return {};
    case ValueKind::Boolean: return {Json::Kind::Boolean, value.text};
    case ValueKind::Number: return Json::number(value.text);
    case ValueKind::Text: return Json::string(value.text);
    case ValueKind::Bytes: break;
  }
  const std::vector<unsigned char> bytes(value.text.begin(), value.text.end());
  return Json::string(fmt::format("{:02x}", fmt::join(bytes, "")));
}

xa::WorkStatement once(std::string sql) { return {.sql = std::move(sql), .recurs = false}; }

class SqlCall {
 public:
  SqlCall(const Errand& errand, xa::WorkConnection& database)
      : errand_(errand),
        database_(database),
        guard_(database.info().dialect, database.info().schema),
        id_(errand.guard_row()),
        values_(errand.values()),
        deadline_(std::chrono::steady_clock::now() + errand.step().timeout) {}

  StepResult run() {
    try {
      if (errand_.call == Call::Action) return work({guard_.claim(), {{ValueKind::Text, id_}}});
    } catch (const xa::WorkError& error) {
      if (error.kind != ErrorKind::Duplicate || error.statement != 0 || claimed_) throw;
    }
    return run_by_rules();
  }

 private:
  StepResult run_by_rules() {
    const std::array look{once(guard_.lock(id_, std::nullopt)), once(guard_.read(id_))};
    const std::vector<xa::SqlValue> columns = database_.run(look, deadline_).at(1).rows.at(0);
    std::optional<guard::Row> row = guard::Sql::row_of(columns.at(0).text, columns.at(1).text);
    if (!row) throw xa::Problem("a later release of tmd has written its guard row");
    if (errand_.call == Call::Compensation && row->state == guard::State::New) {
      throw xa::Problem(
          "the guard row of its action is gone, so tmd cannot tell what there is to undo");
    }
    const auto [verdict, next] = guard::rule(errand_.call, row->state);
    const xa::WorkStatement change = once(guard_.write(id_, {next, row->result}));
    if (verdict == guard::Verdict::Run) return work(change);

    if (next != row->state) database_.run({&change, 1}, deadline_);
    next == guard::State::New ? database_.rollback() : database_.commit(deadline_);
    if (verdict == guard::Verdict::Repeated) {
      return {StepResult::Kind::Found, "", std::move(row->result)};
    }
    if (errand_.call == Call::Fence) return {StepResult::Kind::Refused};
    if (verdict == guard::Verdict::Needless) {
      return {StepResult::Kind::Done, "there was nothing to undo"};
    }
    return {StepResult::Kind::Refused,
            row->state == guard::State::New
                ? "the database has no guard row of its action"
                : fmt::format("its guard row says that it is {}",
                              guard::kStateNames.at(static_cast<int>(row->state)))};
  }

  StepResult work(xa::WorkStatement on_guard) {
    const std::vector<Query>& queries = errand_.step().work(errand_.call).queries;
    std::vector<xa::WorkStatement> statements;
    statements.reserve(1 + queries.size());
    statements.push_back(std::move(on_guard));
    for (const Query& query : queries) {
      xa::WorkStatement& statement = statements.emplace_back(
          xa::WorkStatement{.sql = query.sql, .most_rows = 1, .operators_own = true});
      for (const Reference& name : query.parameters) {
        statement.parameters.push_back(to_sql(values_.get(name)));
      }
    }
    const std::vector<xa::WorkAnswer> answers = database_.run(statements, deadline_);
    claimed_ = true;
    for (std::size_t i = 0; i < queries.size(); ++i) {
      const std::uint64_t count = answers[1 + i].row_count;
      if (queries[i].rows.value_or(count) == count) continue;
      return reject(fmt::format("statement {} matched {} rows, and should match {}", i + 1, count,
                                queries[i].rows.value_or(0)));
    }
    if (errand_.call == Call::Action) return commit_action(std::span(answers).subspan(1));
    database_.commit(deadline_);
    return {StepResult::Kind::Done};
  }

  // An action that lacks what its compensation or a later step needs is better not done.
  StepResult commit_action(std::span<const xa::WorkAnswer> answers) {
    Json result = Json::object();
    for (const xa::WorkAnswer& answer : answers) {
      for (std::size_t i = 0; !answer.rows.empty() && i < answer.columns.size(); ++i) {
        result[answer.columns[i]] = from_sql(answer.rows.front()[i]);
      }
    }
    std::string output = result.members.empty() ? "" : result.str();
    if (output.size() > kMaxResult) {
      return reject(fmt::format("its result has more than {} bytes", kMaxResult));
    }
    if (!output.empty()) values_.set_result(errand_.step().name, std::move(result));
    for (const Reference& needed : errand_.definition->results[errand_.position]) {
      if (!values_.find(needed)) return reject(fmt::format("it gave no value for \"{}\"", needed));
    }
    if (!output.empty()) {
      const xa::WorkStatement keep{guard_.keep_result(),
                                   {{ValueKind::Bytes, output}, {ValueKind::Text, id_}}};
      database_.run({&keep, 1}, deadline_);
    }
    database_.commit(deadline_);
    return {StepResult::Kind::Done, "", std::move(output)};
  }

  StepResult reject(std::string why) {
    database_.rollback();
    return {StepResult::Kind::Rejected, std::move(why)};
  }

  const Errand& errand_;
  xa::WorkConnection& database_;
  guard::Sql guard_;
  std::string id_;
  Values values_;
  xa::WorkConnection::Deadline deadline_;
  bool claimed_ = false;
};

StepResult::Kind meaning_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::Unreachable: return StepResult::Kind::Untried;
    case ErrorKind::Transient: return StepResult::Kind::Failed;
    case ErrorKind::Business:
    case ErrorKind::Duplicate: return StepResult::Kind::Rejected;
    case ErrorKind::Unknown: break;
  }
  return StepResult::Kind::Unknown;
}

}  // namespace

StepResult run_sql(const Errand& errand, xa::WorkConnection& database, const xa::Warrant& warrant) {
  try {
    database.open(warrant);
    return SqlCall(errand, database).run();
  } catch (const xa::WorkError& error) {
    return {meaning_of(error.kind), error.what()};
  } catch (const std::exception& error) {
    database.rollback();
    return {StepResult::Kind::Hopeless, error.what()};
  }
}

bool erase_guard_rows(std::span<const std::string> ids, xa::WorkConnection& database,
                      const xa::Warrant& warrant) try {
  const guard::Sql guard(database.info().dialect, database.info().schema);
  database.open(warrant);
  while (!ids.empty()) {
    const std::span some = ids.first(std::min(ids.size(), guard::kPruneBatch));
    ids = ids.subspan(some.size());
    const auto deadline = std::chrono::steady_clock::now() + kChoreTimeout;
    const xa::WorkStatement erase = once(guard.erase(some, false));
    database.run({&erase, 1}, deadline);
    database.commit(deadline);
  }
  return true;
} catch (const xa::WorkError&) {
  return false;
}

GuardRows list_guard_rows(const std::string& after, xa::WorkConnection& database,
                          const xa::Warrant& warrant) try {
  const guard::Sql guard(database.info().dialect, database.info().schema);
  database.open(warrant);
  const xa::WorkAnswer page =
      database.look(once(guard.lasting(after)), std::chrono::steady_clock::now() + kChoreTimeout);
  std::vector<std::string> ids;
  ids.reserve(page.rows.size());
  for (const auto& row : page.rows) ids.push_back(guard::Sql::decode(row.at(0).text));
  return ids;
} catch (const xa::WorkError&) {
  return std::nullopt;
}

}  // namespace tmd::sagas
