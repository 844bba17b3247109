// tmctl run: one SQL script on several databases, as one transaction.
//
// Invariant: nothing runs until the whole script is read and checked, and the exit code tells the
// transaction's outcome whatever else goes wrong.
#include <array>
#include <cerrno>
#include <cstdio>
#include <iostream>
#include <system_error>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "admin-cli/commands.hpp"
#include "admin-cli/database.hpp"
#include "admin-cli/output.hpp"
#include "admin-cli/progress.hpp"
#include "admin-cli/script.hpp"
#include "admin-cli/sources.hpp"
#include "admin-cli/tmctl.pb.h"
#include "admin-cli/utf8.hpp"
#include "xa/ids.hpp"

namespace tmd::cli {
namespace {

using Clock = std::chrono::steady_clock;
using Databases = std::map<std::string, std::unique_ptr<Database>>;

// The daemon counts whole milliseconds, so its deadline may come this much before ours.
constexpr std::chrono::milliseconds kRounding(2);

struct Plan {
  std::map<std::string, std::string> urls;
  Dialects dialects;
  std::string source;
  std::vector<Statement> statements;
};

// By stdio, because std::cin would take a failed read for the end of the script.
std::string read_all(const std::string& file) {
  const auto close = [](std::FILE* stream) { std::fclose(stream); };
  const std::unique_ptr<std::FILE, decltype(close)> stream(
      file == "-" ? stdin : std::fopen(file.c_str(), "rb"));
  std::string text;
  std::array<char, 1 << 16> buffer{};
  while (stream && std::ferror(stream.get()) == 0) {
    if (std::feof(stream.get()) != 0) return text;
    text.append(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), stream.get()));
  }
  const std::string cause = std::generic_category().message(errno);
  throw xa::Problem(fmt::format("could not read \"{}\": {}", file, cause));
}

Plan make_plan(const RunOptions& options) {
  try {
    Plan plan{.source = options.file == "-" ? "<stdin>" : options.file};
    for (const xa::ResourceConfig& database : read_db_options(options.databases)) {
      plan.urls[database.info.name] = database.url;
      plan.dialects[database.info.name] = database.info.dialect;
    }
    plan.statements = read_script(read_all(options.file), plan.source, plan.dialects);
    return plan;
  } catch (const xa::Problem& problem) {
    throw Failure(Exit::Usage, problem);
  }
}

// Only to those that the script uses.
Databases connect(const Plan& plan) {
  Databases databases;
  for (const Statement& statement : plan.statements) {
    const std::string& name = statement.database;
    if (databases.contains(name)) continue;
    try {
      const bool is_mysql = plan.dialects.at(name) == Dialect::MySQL;
      databases[name] = (is_mysql ? connect_mysql : connect_postgres)(plan.urls.at(name));
    } catch (const xa::Problem& problem) {
      throw within(fmt::format("could not connect to database \"{}\"", name), problem);
    }
  }
  return databases;
}

void record(const Statement& statement, const Answer& answer, wire::RunResult& result) {
  wire::RunResult::Statement& entry = *result.add_statements();
  entry.set_database(statement.database);
  entry.set_line(static_cast<std::uint32_t>(statement.line));
  entry.set_row_count(answer.row_count);
  for (const std::string& column : answer.columns) entry.add_columns(as_utf8(column));
  for (const auto& row : answer.rows) {
    google::protobuf::ListValue& values = *entry.add_rows();
    for (const std::optional<std::string>& value : row) {
      if (value) {
        values.add_values()->set_string_value(as_utf8(*value));
      } else {
        values.add_values()->set_null_value(google::protobuf::NULL_VALUE);
      }
    }
  }
}

Failure rolled_back(const std::string& id, const xa::Problem& cause, bool timed_out) {
  std::string detail = cause.detail().empty() ? "" : cause.detail() + '\n';
  detail += fmt::format("Transaction \"{}\" is rolled back on every database.", id);
  const std::string hint =
      timed_out ? "It ran out of time. --timeout gives it more." : cause.hint();
  return {Exit::Refused, xa::Problem(cause.what(), detail, hint), id};
}

Transaction begin(const Client& client, const Databases& databases, const RunOptions& options) {
  const auto enlist = [&](Transaction& transaction) {
    for (const auto& [name, database] : databases) database->enlist(transaction, name);
  };
  if (options.snapshot) return client.snapshot(enlist, options.transaction);
  Transaction transaction = client.begin(options.transaction);
  enlist(transaction);
  return transaction;
}

wire::RunResult execute(const Plan& plan, const Client& client, const RunOptions& options) {
  const Databases databases = connect(plan);
  const Clock::time_point deadline = Clock::now() + options.transaction.timeout - kRounding;
  Transaction transaction = begin(client, databases, options);  // rolls back if anything throws

  wire::RunResult result;
  Progress progress("running statements");
  for (std::size_t done = 0; const Statement& statement : plan.statements) {
    progress.reach(++done, plan.statements.size());
    try {
      for (const Answer& answer : databases.at(statement.database)->execute(statement.sql)) {
        record(statement, answer, result);
      }
    } catch (const xa::Problem& problem) {
      const std::string place = fmt::format("{}:{}: statement failed on database \"{}\"",
                                            plan.source, statement.line, statement.database);
      throw rolled_back(transaction.id(), within(place, problem), Clock::now() >= deadline);
    }
  }
  const Receipt receipt = transaction.commit();
  result.set_id(receipt.id);
  result.set_outcome(wire::COMMITTED);
  for (const std::string& name : receipt.pending) result.add_pending(name);
  return result;
}

std::string describe(const wire::RunResult::Statement& statement) {
  std::string text =
      fmt::format("line {} on {}: {} {}\n", statement.line(), statement.database(),
                  statement.row_count(), statement.row_count() == 1 ? "row" : "rows");
  if (statement.columns().empty()) return text;

  Table table{{""}};  // an empty first column indents it
  for (const std::string& column : statement.columns()) table.back().push_back(column);
  for (const google::protobuf::ListValue& row : statement.rows()) {
    table.push_back({""});
    for (const google::protobuf::Value& value : row.values()) {
      table.back().push_back(value.has_string_value() ? value.string_value() : "NULL");
    }
  }
  return text + to_text(table);
}

std::string describe(const wire::RunResult& result, bool snapshot) {
  std::string text;
  for (const auto& statement : result.statements()) text += describe(statement);
  text += fmt::format("{} {}\n", snapshot ? "read in snapshot" : "committed", result.id());
  if (!result.pending().empty()) {
    text += fmt::format("not visible yet on {}; tmd finishes the commit there\n",
                        fmt::join(result.pending(), ", "));
  }
  return text;
}

}  // namespace

void run(const GlobalOptions& global, const RunOptions& options) {
  const Plan plan = make_plan(options);
  const Client client(global.socket, global.client);
  const wire::RunResult result = execute(plan, client, options);
  try {
    print(global.json ? to_json(result) : describe(result, options.snapshot));
  } catch (const std::exception& error) {
    const std::string detail = fmt::format("Transaction \"{}\" is committed.", result.id());
    std::cerr << xa::render(xa::Problem(error.what(), detail));
  }
}

}  // namespace tmd::cli
