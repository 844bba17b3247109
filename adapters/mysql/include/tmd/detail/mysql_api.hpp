// tmd/detail/mysql_api.hpp: what MariaDB Connector/C and Oracle's libmysqlclient have in common.
//
// The two share their function names and not their structures. So a program that mixes them links,
// and then corrupts its memory.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <mysql.h>

#include <tmd/errors.hpp>

namespace tmd::detail {

// Connector/C gives its own version, such as 3.3, or that of a MariaDB server, such as 10.11.
inline bool calls_reach_connector_c() {
  const unsigned long major = mysql_get_client_version() / 10'000;
  return major < 5 || (major >= 10 && major < 20);
}

inline UsageError mixed_mysql_libraries(std::string detail) {
  return {Misuse::InvalidConnection,
          {.id = {},
           .summary = "cannot enlist a MYSQL*",
           .detail = std::move(detail),
           .hint = "Use one library's mysql.h, and link only that library: with tmd::mysql for "
                   "MariaDB Connector/C, or with tmd::libmysqlclient for Oracle's."}};
}

inline std::optional<DatabaseError> last_error_of(MYSQL* connection) {
  if (mysql_errno(connection) == 0) return std::nullopt;
  return DatabaseError{mysql_sqlstate(connection), static_cast<int>(mysql_errno(connection)),
                       mysql_error(connection)};
}

// Of a statement that the server has just accepted.
inline Result stored_result(MYSQL* connection) {
  Result result;
  if (mysql_field_count(connection) == 0) return result;
  const std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)> rows(
      mysql_store_result(connection), mysql_free_result);
  if (!rows) return {.tag = {}, .rows = {}, .error = last_error_of(connection)};
  while (MYSQL_ROW row = mysql_fetch_row(rows.get())) {
    const unsigned long* lengths = mysql_fetch_lengths(rows.get());
    std::vector<std::string>& values = result.rows.emplace_back();
    for (unsigned column = 0; column < mysql_num_fields(rows.get()); ++column) {
      values.emplace_back(row[column] ? row[column] : "", lengths[column]);
    }
  }
  return result;
}

}  // namespace tmd::detail
