// adapters/postgres/catalog.hpp: the pieces of SQL that the daemon's queries on PostgreSQL share.
#pragma once

#include <fmt/format.h>
#include <libpq-fe.h>

#include <memory>
#include <string>
#include <string_view>

#include "adapters/postgres/sql.hpp"

namespace tmd::postgres {

// A prepared transaction's locks have no pid, so this finds only live connections.
inline constexpr std::string_view kLockKey = "(classid::bigint << 32 | objid::bigint)";
inline constexpr std::string_view kLiveLocks =
    "pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND pid IS NOT NULL "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

inline std::string holder_of(const std::string& lock) {
  return fmt::format("{} AND granted AND {} = {}", kLiveLocks, kLockKey, lock_key(lock));
}

// For bytes_of(), since a gid need not be valid in any encoding.
inline constexpr std::string_view kGidBytes = "convert_to(gid, current_setting('server_encoding'))";

// The session has standard_conforming_strings on, and UTF-8 for its encoding.
inline std::string literal(std::string_view text) { return xa::enclose(text, '\''); }
inline std::string identifier(std::string_view text) { return xa::enclose(text, '"'); }

inline std::string bytes_of(const std::string& bytea) {
  std::size_t size = 0;
  const std::unique_ptr<unsigned char, decltype(&PQfreemem)> bytes(
      PQunescapeBytea(reinterpret_cast<const unsigned char*>(bytea.c_str()), &size), PQfreemem);
  return {bytes.get(), bytes.get() + size};
}

}  // namespace tmd::postgres
