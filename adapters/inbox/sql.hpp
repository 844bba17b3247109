// adapters/inbox/sql.hpp: a consumer's statements on tmd_inbox, in both dialects. They take no lock
// but that of the row which they delete. adapters/outbox/tables.hpp has the table.
#pragma once

#include <string>
#include <string_view>

#include "adapters/guard/sql.hpp"

namespace tmd::inbox {

inline constexpr std::string_view kTableName = "tmd_inbox";

// Row numbers start again after a TRUNCATE, so a statement names both.
struct Entry {
  std::string row;
  std::string message_id;
};

class Sql {
 public:
  // Without a schema, the table is wherever the connection finds it.
  Sql(Dialect dialect, std::string_view schema);

  // The row number and the message id of each, oldest first.
  std::string first_of(std::string_view topic, std::size_t limit) const;

  // The key and the payload, each for guard::Sql::decode(), and the payload's size.
  std::string content(const Entry& entry) const;

  std::string erase(const Entry& entry) const;

 private:
  std::string naming(const Entry& entry) const;

  bool postgres_;
  guard::Sql guard_;
  std::string table_;
};

}  // namespace tmd::inbox
