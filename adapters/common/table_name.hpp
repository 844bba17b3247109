// adapters/common/table_name.hpp: for statements that serve both dialects.
#pragma once

#include "adapters/mysql/sql.hpp"
#include "adapters/postgres/sql.hpp"

namespace tmd::adapters {

// Without a schema, the table is wherever the connection finds it.
inline std::string table_name(Dialect dialect, std::string_view schema, std::string_view table) {
  if (schema.empty()) return std::string(table);
  return (dialect == Dialect::PostgreSQL ? postgres::table_name : mysql::table_name)(schema, table);
}

}  // namespace tmd::adapters
