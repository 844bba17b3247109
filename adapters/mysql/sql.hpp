// adapters/mysql/sql.hpp: a branch on MySQL or MariaDB, as its own connection runs it.
//
// A branch is an XA transaction. Its witness goes in right after XA START, because a failed insert
// would not stop a pipelined XA PREPARE.
//
// Invariant: the connection holds a user lock named after the branch for as long as the branch is
// attached to it. The daemon finds the connection by that lock, and waits for it to be gone.
//
// MySQL lists a branch in XA RECOVER while it commits in one phase, although it is not prepared and
// may yet fail. The connection holds a second lock for that time, so that the daemon can tell.
#pragma once

#include <string>
#include <string_view>

#include "xa/branch_sql.hpp"
#include "xa/states.hpp"

namespace tmd::mysql {

inline constexpr int kFormatId = 0x746d64;  // "tmd"

const xa::BranchSql& branch_sql();

// Shared with the daemon's side.
std::string table_name(std::string_view schema, std::string_view table);
std::string finish_statement(const xa::BranchId& branch, xa::Resolution resolution);
std::string finish_statement(const std::string& xid, xa::Resolution resolution);
std::string one_phase_lock(const xa::BranchId& branch);
bool connection_lost(const DatabaseError& error);

}  // namespace tmd::mysql
