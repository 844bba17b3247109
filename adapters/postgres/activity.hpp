// adapters/postgres/activity.hpp: who holds and who waits for locks in one PostgreSQL database.
#pragma once

#include <map>
#include <string>

#include "adapters/common/sql_resource.hpp"

namespace tmd::postgres {

// The process that holds each branch's lock, if one does.
std::map<xa::BranchId, std::string> lock_holders(adapters::SqlResource& database,
                                                 xa::Branches branches);

xa::Activity read_activity(adapters::SqlResource& database, xa::Branches live, xa::Depth depth);

}  // namespace tmd::postgres
