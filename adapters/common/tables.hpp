// adapters/common/tables.hpp: the two tables that tmd keeps in each database.
//
// tmd_witness (branch): each writing branch inserts its name, so the row is visible exactly if the
// branch committed.
//
// tmd_identity (log_id, resource, format, database_id, incarnation, token, log_position): one row
// for each log and resource. It names the database, and says how far that log had got.
#pragma once

#include <string>
#include <string_view>

#include "xa/ids.hpp"

namespace tmd::adapters {

inline constexpr std::string_view kWitnessTable = "tmd_witness";
inline constexpr std::string_view kIdentityTable = "tmd_identity";
inline constexpr int kTablesFormat = 1;

inline constexpr std::string_view kOtherDatabase =
    "the connection does not lead to the database that tmd knows under this name";

inline constexpr std::string_view kNoLongerPrepared = "it is no longer prepared";

inline std::string insert_witness(const std::string& table, const xa::BranchId& branch) {
  return "INSERT INTO " + table + " (branch) VALUES ('" + branch.str() + "')";
}

}  // namespace tmd::adapters
