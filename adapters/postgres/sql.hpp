// adapters/postgres/sql.hpp: a branch on PostgreSQL, as its own connection runs it.
//
// A branch is a transaction that holds two things:
// - An advisory lock named after it, by which the daemon finds the connection. The lock ends with
//   the transaction, or passes to the prepared one, so nothing stays on a pooled connection.
// - A guard: a WITH HOLD cursor whose query fails. COMMIT and PREPARE must materialize such a
//   cursor, so neither works until tmd closes it; and closing it fails in any other transaction.
//
// Invariant: the branch passes a latch, a second advisory lock, before the server reports its end.
// The daemon shuts that latch while it ends the connection. Else a pooler could hand the connection
// to another client between the daemon's look and its signal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "xa/branch_sql.hpp"
#include "xa/states.hpp"

namespace tmd::postgres {

const xa::BranchSql& branch_sql();

// Inside a transaction, BEGIN only warns. This gives a row if that transaction has written, in
// either of the server's protocols.
inline constexpr const char* kEarlierWrites =
    "SELECT 1 WHERE txid_current_if_assigned() IS NOT NULL";

// Shared with the daemon's side.
std::string table_name(std::string_view schema, std::string_view table);
std::int64_t lock_key(std::string_view name);
std::int64_t latch_key(std::string_view name);
std::string finish_statement(std::string_view name, xa::Resolution resolution);

// A gid as it is, if that can be read and typed; else as an E'...' literal.
std::string name_of_gid(std::string_view gid);

bool connection_lost(const DatabaseError& error);

// A cancel or a timeout is raised wherever the server next looks for one, as when it logs a slow
// statement that has already committed.
bool is_interrupt(const DatabaseError& error);

// An expression that makes commits wait for the disk, and keeps any stronger setting.
std::string force_synchronous_commit(bool for_transaction_only);

// A deadlock or a serialization failure.
bool is_conflict(const DatabaseError& error);

inline constexpr std::string_view kAborted = "25P02";  // an earlier statement has failed

}  // namespace tmd::postgres
