#include "adapters/inbox/sql.hpp"

#include <fmt/format.h>

#include "adapters/common/table_name.hpp"

namespace tmd::inbox {

Sql::Sql(Dialect dialect, std::string_view schema)
    : postgres_(dialect == Dialect::PostgreSQL),
      guard_(dialect, schema),
      table_(adapters::table_name(dialect, schema, kTableName)) {}

std::string Sql::first_of(std::string_view topic, std::size_t limit) const {
  return fmt::format("SELECT id, message_id FROM {} WHERE topic = {} ORDER BY id LIMIT {}", table_,
                     guard_.text(topic), limit);
}

std::string Sql::content(const Entry& entry) const {
  return fmt::format("SELECT {}, octet_length(payload) FROM {} WHERE {}",
                     postgres_
                         ? "encode(convert_to(message_key, 'UTF8'), 'hex'), encode(payload, 'hex')"
                         : "HEX(message_key), HEX(payload)",
                     table_, naming(entry));
}

std::string Sql::erase(const Entry& entry) const {
  return fmt::format("DELETE FROM {} WHERE {}", table_, naming(entry));
}

std::string Sql::naming(const Entry& entry) const {
  return fmt::format("id = {} AND message_id = {}", entry.row, guard_.text(entry.message_id));
}

}  // namespace tmd::inbox
