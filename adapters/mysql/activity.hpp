// adapters/mysql/activity.hpp: who holds and who waits for locks on MySQL or MariaDB.
//
// Neither server says which XID a detached transaction has. On MySQL the lock on its witness row
// gives one of tmd's away. Any other is named only if one transaction and one XID are left over.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "adapters/common/sql_resource.hpp"
#include "adapters/mysql/trx_table.hpp"

namespace tmd::mysql {

using LockNamer = std::function<std::string(const xa::BranchId&)>;

// The connection that holds each branch's lock, if one does.
std::map<xa::BranchId, std::string> lock_holders(
    adapters::SqlResource& database, xa::Branches branches,
    const LockNamer& lock_of = &xa::BranchId::short_name);

struct Server {
  adapters::SqlResource& database;
  TrxTable& transactions;
  bool mariadb;
  bool has_tables;
};

xa::Activity read_activity(const Server& server, xa::Branches live, xa::Depth depth);

}  // namespace tmd::mysql
