#include "adapters/guard/sql.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <boost/algorithm/hex.hpp>

#include <algorithm>

#include "adapters/common/table_name.hpp"
#include "adapters/postgres/sql.hpp"

namespace tmd::guard {
namespace {

constexpr std::string_view kTable = "tmd_guard";

}  // namespace

Sql::Sql(Dialect dialect, std::string_view schema)
    : postgres_(dialect == Dialect::PostgreSQL),
      table_(adapters::table_name(dialect, schema, kTable)) {}

std::string Sql::definition() const {
  return fmt::format(
      "CREATE TABLE IF NOT EXISTS {} (id {} PRIMARY KEY, state varchar(16) NOT NULL, result {}, "
      "calls bigint NOT NULL DEFAULT 1, expires bigint){}",
      table_, postgres_ ? "text COLLATE \"C\"" : "varbinary(255)",
      postgres_ ? "bytea" : "mediumblob", postgres_ ? "" : " ENGINE = InnoDB CHARACTER SET ascii");
}

std::vector<std::string> Sql::trials() const {
  return {fmt::format("INSERT INTO {0} SELECT * FROM {0} WHERE 1 = 0", table_),
          fmt::format("UPDATE {} SET calls = calls WHERE 1 = 0", table_),
          fmt::format("DELETE FROM {} WHERE 1 = 0", table_)};
}

xa::WorkTable Sql::work_table() const {
  return {.name = table_,
          .definition = {definition()},
          .rights = kRights,
          .trials = trials(),
          .purpose = "The guard: a row shows that a saga's step, or a message, has taken effect."};
}

std::vector<std::string> Sql::begin(Isolation isolation) const {
  const std::string mode = isolation == Isolation::Default
                               ? "READ WRITE"
                               : fmt::format("ISOLATION LEVEL {}", xa::sql_name(isolation));
  if (postgres_) return {"BEGIN " + mode};
  return {"SET TRANSACTION " + mode, "START TRANSACTION"};
}

std::string Sql::commit() const { return postgres_ ? "COMMIT" : "COMMIT AND NO CHAIN NO RELEASE"; }

std::string Sql::rollback() const {
  return postgres_ ? "ROLLBACK" : "ROLLBACK AND NO CHAIN NO RELEASE";
}

std::string Sql::claim() const {
  return fmt::format("INSERT INTO {} (id, state) VALUES ({}, 'done')", table_,
                     postgres_ ? "$1" : "?");
}

std::string Sql::claim_many(std::size_t count, std::chrono::seconds keep) const {
  const std::string rest = fmt::format(", 'done', {} + {})", now(), keep.count());
  std::vector<std::string> rows;
  for (std::size_t i = 1; i <= count; ++i) {
    rows.push_back((postgres_ ? "($" + std::to_string(i) : "(?") + rest);
  }
  return fmt::format("INSERT INTO {} (id, state, expires) VALUES {}", table_,
                     fmt::join(rows, ", "));
}

std::string Sql::present(std::span<const std::string> ids) const {
  return fmt::format("SELECT id FROM {} WHERE id IN ({})", table_, fmt::join(texts(ids), ", "));
}

std::string Sql::keep_result() const {
  return fmt::format("UPDATE {} SET result = {} WHERE id = {}", table_, postgres_ ? "$1" : "?",
                     postgres_ ? "$2" : "?");
}

std::string Sql::lock(std::string_view id, std::optional<std::chrono::seconds> keep) const {
  const std::string expires = keep ? fmt::format("{} + {}", now(), keep->count()) : "NULL";
  return fmt::format(
      "INSERT INTO {0} (id, state, expires) VALUES ({1}, 'new', {2}) {3} "
      "calls = {0}.calls + 1, expires = {2}",
      table_, text(id), expires,
      postgres_ ? "ON CONFLICT (id) DO UPDATE SET" : "ON DUPLICATE KEY UPDATE");
}

std::string Sql::read(std::string_view id) const {
  return fmt::format("SELECT state, {} FROM {} WHERE id = {}",
                     postgres_
                         ? "encode(result, 'hex'), " + postgres::force_synchronous_commit(true)
                         : "HEX(result)",
                     table_, text(id));
}

std::string Sql::write(std::string_view id, const Row& row) const {
  return fmt::format("UPDATE {} SET state = '{}', result = {} WHERE id = {}", table_,
                     kStateNames.at(static_cast<int>(row.state)), bytes(row.result), text(id));
}

std::optional<Row> Sql::row_of(std::string_view state, const std::string& result) {
  const auto* const name = std::ranges::find(kStateNames, state);
  if (name == kStateNames.end()) return std::nullopt;
  return Row{static_cast<State>(name - kStateNames.begin()), decode(result)};
}

std::string Sql::expired(std::string_view after, std::optional<std::string_view> before) const {
  return page(
      after, fmt::format("{}expires < {}", before ? "id < " + text(*before) + " AND " : "", now()));
}

std::string Sql::lasting(std::string_view after) const { return page(after, "expires IS NULL"); }

std::string Sql::page(std::string_view after, const std::string& condition) const {
  return fmt::format("SELECT {} FROM {} WHERE id > {} AND {} ORDER BY id LIMIT {}",
                     postgres_ ? "encode(convert_to(id, 'UTF8'), 'hex')" : "HEX(id)", table_,
                     text(after), condition, kPruneBatch);
}

std::string Sql::decode(const std::string& column) { return boost::algorithm::unhex(column); }

// Given an IN list, MySQL scans a small table, and waits for every row that is in use.
std::string Sql::erase(std::span<const std::string> ids, bool only_if_expired) const {
  const std::vector<std::string> keys = texts(ids);
  const std::string condition = only_if_expired ? fmt::format(" AND expires < {}", now()) : "";
  if (postgres_) {
    return fmt::format("DELETE FROM {} WHERE id IN ({}){}", table_, fmt::join(keys, ", "),
                       condition);
  }
  return fmt::format(
      "DELETE {0} FROM (SELECT {1} k) k STRAIGHT_JOIN {0} FORCE INDEX (PRIMARY) ON id = k{2}",
      table_, fmt::join(keys, " k UNION ALL SELECT "), condition);
}

std::string Sql::bytes(std::string_view value) const {
  const std::string digits = boost::algorithm::hex(std::string(value));
  return postgres_ ? "decode('" + digits + "', 'hex')" : "X'" + digits + "'";
}

std::string Sql::text(std::string_view value) const {
  return postgres_ ? "convert_from(" + bytes(value) + ", 'UTF8')" : bytes(value);
}

std::vector<std::string> Sql::texts(std::span<const std::string> values) const {
  std::vector<std::string> literals;
  for (const std::string& value : values) literals.push_back(text(value));
  return literals;
}

std::string_view Sql::now() const {
  return postgres_ ? "floor(extract(epoch FROM now()))::bigint" : "UNIX_TIMESTAMP()";
}

}  // namespace tmd::guard
