#include "adapters/common/sql_resource.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "xa/branch_sql.hpp"

namespace tmd::adapters {
namespace {

template <class Number>
Number number(const std::string& text) {
  Number value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
    throw xa::ResourceError(fmt::format("{} holds \"{}\" for a number", kIdentityTable, text));
  }
  return value;
}

}  // namespace

SqlResource::SqlResource(const xa::ResourceInfo& info, TableNamer table_name)
    : name_(info.name),
      witness_table_(table_name(info.schema, kWitnessTable)),
      identity_table_(table_name(info.schema, kIdentityTable)) {}

SqlResource::Rows SqlResource::query(const std::string& sql) {
  Result result = attempt(sql);
  if (result.error) throw xa::ResourceError(xa::describe(*result.error));
  return std::move(result.rows);
}

// Each statement of the trial needs one of the privileges, and touches no row.
std::optional<DatabaseError> SqlResource::try_tables() {
  return first_error(
      {fmt::format("DELETE FROM {} WHERE branch = '' AND 1 = 0", witness_table_),
       fmt::format("UPDATE {} SET format = format WHERE 1 = 0", identity_table_),
       fmt::format("INSERT INTO {0} SELECT * FROM {0} WHERE 1 = 0", identity_table_)});
}

std::string SqlResource::check_tables(bool create) {
  std::optional<DatabaseError> error = try_tables();
  if (error && create) {
    // Another resource in the same database may be first, so one failure does not stop the rest.
    std::optional<DatabaseError> refusal;
    for (const std::string& definition : table_definitions()) {
      if (Result result = attempt(definition); !refusal) refusal = std::move(result.error);
    }
    error = try_tables();
    if (error && refusal) error = refusal;
  }
  if (!error) return {};
  std::vector<std::string> mend = table_definitions();
  for (const std::string& right : table_rights()) {
    mend.push_back(fmt::format("GRANT {} TO {}", right, grantee()));
  }
  return fmt::format(
      "its tables cannot be used: {}. Set witness = false to do without them, or have a DBA run: "
      "{};",
      xa::describe(*error), fmt::join(mend, "; "));
}

std::vector<std::string> SqlResource::table_rights() const {
  return {"SELECT, DELETE ON " + witness_table_, "SELECT, INSERT, UPDATE ON " + identity_table_};
}

std::optional<xa::Identity> SqlResource::identity(xa::LogId log) {
  const Rows rows =
      query(fmt::format("SELECT format, database_id, incarnation, token, log_position FROM {} "
                        "WHERE log_id = '{}' AND resource = '{}'",
                        identity_table_, xa::log_name(log), name_));
  if (rows.empty()) return std::nullopt;
  const std::vector<std::string>& row = rows.front();
  if (number<int>(row[0]) != kTablesFormat) {
    throw xa::ResourceError(fmt::format("its tables have format {}, and this tmd knows only {}",
                                        row[0], kTablesFormat));
  }
  return xa::Identity{std::to_string(number<std::uint64_t>(row[1])),
                      {number<std::uint32_t>(row[2]), number<std::uint64_t>(row[3]),
                       number<std::uint64_t>(row[4])}};
}

void SqlResource::set_identity(xa::LogId log, const xa::Identity& identity) {
  const auto& [incarnation, token, position] = identity.stamp;
  query(fmt::format(
      "INSERT INTO {} (log_id, resource, format, database_id, incarnation, token, log_position) "
      "VALUES ('{}', '{}', {}, {}, {}, {}, {}) {}",
      identity_table_, xa::log_name(log), name_, kTablesFormat, identity.database, incarnation,
      token, position,
      on_duplicate_identity(fmt::format("incarnation = {}, token = {}, log_position = {}",
                                        incarnation, token, position))));
}

std::set<xa::BranchId> SqlResource::witnessed(xa::Branches branches) {
  std::vector<xa::BranchId> found =
      select_witnesses(fmt::format("branch IN ({})", name_list(branches)));
  return {std::move_iterator(found.begin()), std::move_iterator(found.end())};
}

// '/' is the character after '.', so each range holds just the branches of one transaction.
std::vector<xa::BranchId> SqlResource::witnesses_of(std::span<const xa::TxId> transactions) {
  std::vector<std::string> ranges;
  for (const xa::TxId& id : transactions) {
    ranges.push_back(fmt::format("(branch > '{0}.' AND branch < '{0}/')", id.str()));
  }
  return select_witnesses(fmt::format("{}", fmt::join(ranges, " OR ")));
}

std::vector<xa::BranchId> SqlResource::witnesses_between(const std::string& after,
                                                         const std::string& before,
                                                         std::size_t limit) {
  return select_witnesses(fmt::format("branch > '{}' AND branch < '{}' ORDER BY branch LIMIT {}",
                                      after, before, limit));
}

std::string SqlResource::name_list(xa::Branches branches) {
  std::string list;
  for (const xa::BranchId& branch : branches) {
    list.append(list.empty() ? "'" : ", '").append(branch.str()) += '\'';
  }
  return list;
}

std::string log_lock_name(xa::LogId log, std::string_view resource) {
  return fmt::format("tmd1-{}-{:x}", xa::log_name(log), xa::stable_hash(resource));
}

std::optional<DatabaseError> SqlResource::first_error(const std::vector<std::string>& statements) {
  for (const std::string& statement : statements) {
    if (Result result = attempt(statement); result.error) return std::move(result.error);
  }
  return std::nullopt;
}

std::vector<xa::BranchId> SqlResource::select_witnesses(const std::string& condition) {
  std::vector<xa::BranchId> witnesses;
  for (const auto& row :
       query(fmt::format("SELECT branch FROM {} WHERE {}", witness_table_, condition))) {
    if (std::optional<xa::BranchId> id = xa::BranchId::parse(row[0])) {
      witnesses.push_back(std::move(*id));
    }
  }
  return witnesses;
}

}  // namespace tmd::adapters
