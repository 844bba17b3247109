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

// MySQL's crash recovery sorts XIDs by format, lengths and bytes, but inconsistently where formats
// differ, and rolls back the prepared branches that it then cannot find. An XID with the highest
// format and both parts at full length sorts after others by every measure, so it is found.
inline constexpr int kFormatId = 2'147'483'647;  // MariaDB takes no higher
inline constexpr std::size_t kXidPartSize = 64;
inline constexpr char kXidPadding = '~';

// The gtrid, which is the transaction's id, and then the bqual, which is the rest of the name.
std::string xid_data(const xa::BranchId& branch);

// As the XA statements take it.
std::string xid(const xa::BranchId& branch);

const xa::BranchSql& branch_sql();
const xa::BranchSql& snapshot_sql();  // for a branch with `snapshot` set

// Shared with the daemon's side.
std::string table_name(std::string_view schema, std::string_view table);
std::string finish_statement(const xa::BranchId& branch, xa::Resolution resolution);
std::string finish_statement(const std::string& xid, xa::Resolution resolution);
std::string one_phase_lock(const xa::BranchId& branch);
bool connection_lost(const DatabaseError& error);

}  // namespace tmd::mysql
