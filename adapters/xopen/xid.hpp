// adapters/xopen/xid.hpp: branches as XIDs, and XIDs as names.
#pragma once

#include <tmd/xopen/xa.h>

#include "xa/resource.hpp"

namespace tmd::xopen {

inline constexpr long kFormatId = 0x746d6431;  // "tmd1"

// The transaction's id and the branch's qualifier, followed by zeros.
XID make_xid(std::string_view transaction, std::string_view qualifier);
XID xid_of(const xa::BranchId& branch);

// A foreign XID is named FORMAT:GTRID:BQUAL, with both parts in hex.
xa::PreparedBranch read_xid(const XID& xid);

}  // namespace tmd::xopen
