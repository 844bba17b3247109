// adapters/mysql/xid.hpp: reads a row of XA RECOVER, whoever made the XID and whatever it holds.
#pragma once

#include <span>
#include <string>

#include "xa/resource.hpp"

namespace tmd::mysql {

// The row is formatID, gtrid_length, bqual_length and data. Throws xa::ResourceError.
xa::PreparedBranch read_xid(std::span<const std::string> row);

}  // namespace tmd::mysql
