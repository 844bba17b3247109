#include "xa/branch_sql.hpp"

#include <fmt/format.h>

namespace tmd::xa {

std::string describe(const DatabaseError& error) {
  if (error.code != 0) return fmt::format("{} (error {})", error.message, error.code);
  if (error.sqlstate.empty()) return error.message;
  return fmt::format("{} (SQLSTATE {})", error.message, error.sqlstate);
}

std::string_view sql_name(Isolation isolation) {
  switch (isolation) {
    case Isolation::Default: return "";
    case Isolation::ReadCommitted: return "READ COMMITTED";
    case Isolation::RepeatableRead: return "REPEATABLE READ";
    case Isolation::Serializable: return "SERIALIZABLE";
  }
  return {};
}

std::string enclose(std::string_view text, char mark) {
  std::string enclosed(1, mark);
  for (const char c : text) enclosed.append(c == mark ? 2 : 1, c);
  return enclosed += mark;
}

}  // namespace tmd::xa
