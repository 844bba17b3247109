#include "adapters/postgres/activity.hpp"

#include <fmt/format.h>

#include <array>
#include <set>
#include <sstream>

#include "adapters/common/sql_inspector.hpp"
#include "adapters/postgres/catalog.hpp"
#include "adapters/postgres/sql.hpp"

namespace tmd::postgres {
namespace {

using adapters::milliseconds;
using xa::BranchId;
using xa::Party;
using Row = std::vector<std::string>;

// Each row has an X under the modes that it conflicts with, in the same order.
constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kConflicts{{
    {"AccessShareLock", ".......X"},
    {"RowShareLock", "......XX"},
    {"RowExclusiveLock", "....XXXX"},
    {"ShareUpdateExclusiveLock", "...XXXXX"},
    {"ShareLock", "..XX.XXX"},
    {"ShareRowExclusiveLock", "..XXXXXX"},
    {"ExclusiveLock", ".XXXXXXX"},
    {"AccessExclusiveLock", "XXXXXXXX"},
}};

bool conflict(std::string_view held, std::string_view wanted) {
  for (const auto& [mode, marks] : kConflicts) {
    for (std::size_t other = 0; mode == held && other < marks.size(); ++other) {
      if (kConflicts[other].first == wanted) return marks[other] == 'X';
    }
  }
  return false;
}

std::string since(std::string_view time) {
  return fmt::format("(1000 * extract(epoch FROM clock_timestamp() - {}))::bigint", time);
}

class ActivityReader {
 public:
  explicit ActivityReader(adapters::SqlResource& database) : database_(database) {}

  // Branches are named last: a process that has a live one then has had it throughout.
  xa::Activity read(xa::Branches live) {
    const std::vector<LockRow> locks = read_locks();
    std::map<std::string, Party> parties = read_sessions();
    add_prepared(locks, parties);
    for (const auto& [branch, pid] : lock_holders(database_, live)) {
      if (parties.contains(pid)) parties[pid].branch = branch.str();
    }

    std::set<std::string> with_locks;
    for (const LockRow& lock : locks) {
      const auto party = parties.find(lock.holder);
      if (party == parties.end()) continue;
      with_locks.insert(lock.holder);
      party->second.transaction = lock.virtual_id;
      if (!lock.granted) {
        add_wait(lock, locks, party->second);
      } else if (lock.type == "relation" && !lock.lock.table.empty()) {
        party->second.locks.push_back(lock.lock);
      }
    }

    xa::Activity activity;
    for (auto& [key, party] : parties) {
      if (!party.wanted) party.waited.reset();
      if (party.prepared || with_locks.contains(key)) activity.parties.push_back(std::move(party));
    }
    return activity;
  }

 private:
  struct LockRow {
    std::string holder;  // a pid, or for a prepared transaction its virtual id
    bool prepared;
    std::string type;
    std::string object;
    bool granted;
    xa::Lock lock;
    std::string transaction;
    std::string blocking_pids;
    std::string virtual_id;
  };

  std::vector<LockRow> read_locks() {
    std::vector<LockRow> locks;
    for (const Row& row : database_.query(
             "SELECT coalesce(pid::text, virtualtransaction), pid IS NULL, locktype, "
             "ROW(locktype, database, relation, page, tuple, virtualxid, transactionid, classid, "
             "objid, objsubid), granted, nspname, relname, mode, transactionid, "
             "CASE WHEN NOT granted THEN array_to_string(pg_blocking_pids(pid), ' ') END, "
             "virtualtransaction "
             "FROM pg_locks LEFT JOIN pg_class c ON c.oid = relation AND relkind IN ('r', 'p', "
             "'m', 'f', 'v') AND database = (SELECT oid FROM pg_database WHERE datname = "
             "current_database()) LEFT JOIN pg_namespace n ON n.oid = relnamespace "
             "WHERE mode <> 'SIReadLock' ORDER BY nspname, relname, mode")) {
      locks.push_back({row[0],
                       row[1] == "t",
                       row[2],
                       row[3],
                       row[4] == "t",
                       {row[5], row[6], row[7]},
                       row[8],
                       row[9],
                       row[10]});
    }
    return locks;
  }

  std::map<std::string, Party> read_sessions() {
    std::map<std::string, Party> parties;
    for (const Row& row : database_.query(fmt::format(
             "SELECT pid, usename, application_name, CASE client_port WHEN -1 THEN 'local' ELSE "
             "host(client_addr) || ':' || client_port END, state, {}, {}, query_start FROM "
             "pg_stat_activity "
             "WHERE datname = current_database() AND pid <> pg_backend_pid()",
             since("xact_start"), since("query_start")))) {
      parties[row[0]] = {.key = row[0],
                         .connection = row[0],
                         .account = row[1],
                         .application = row[2],
                         .host = row[3],
                         .state = row[4],
                         .age = milliseconds(row[5]),
                         .waited = milliseconds(row[6]),
                         .wait = row[7]};
    }
    return parties;
  }

  // Among a prepared transaction's locks is the one on its own id.
  void add_prepared(const std::vector<LockRow>& locks, std::map<std::string, Party>& parties) {
    std::map<std::string, std::string> holders;
    for (const LockRow& lock : locks) {
      if (lock.prepared && !lock.transaction.empty()) holders[lock.transaction] = lock.holder;
    }
    for (const Row& row :
         database_.query(fmt::format("SELECT transaction, {}, owner, {} FROM "
                                     "pg_prepared_xacts WHERE database = current_database()",
                                     kGidBytes, since("prepared")))) {
      const auto holder = holders.find(row[0]);
      if (holder == holders.end()) continue;  // it prepared after the locks were read
      parties[holder->second] = {.key = holder->second,
                                 .branch = name_of_gid(bytes_of(row[1])),
                                 .prepared = true,
                                 .account = row[2],
                                 .state = "prepared",
                                 .age = milliseconds(row[3])};
    }
  }

  // pg_blocking_pids() says 0 for any prepared transaction. Whoever waits for a row waits for its
  // writer's id, and holds the lock on the tuple meanwhile.
  static void add_wait(const LockRow& wanted, const std::vector<LockRow>& locks, Party& party) {
    party.wanted = wanted.lock;
    party.wait += wanted.object;
    if (wanted.type == "tuple" || wanted.type == "transactionid") party.wanted->mode = "a row";
    if (wanted.type == "advisory") party.wanted->mode = "an advisory lock";
    std::set<std::string> blockers;
    std::istringstream pids(wanted.blocking_pids);
    for (std::string pid; pids >> pid;) {
      if (pid != "0") blockers.insert(pid);
    }
    for (const LockRow& other : locks) {
      if (other.holder == wanted.holder && other.type == "tuple") {
        party.wanted = {other.lock.schema, other.lock.table, "a row"};
      }
      if (other.prepared && other.object == wanted.object &&
          conflict(other.lock.mode, wanted.lock.mode)) {
        blockers.insert(other.holder);
      }
    }
    party.blocked_by.assign(blockers.begin(), blockers.end());
  }

  adapters::SqlResource& database_;
};

}  // namespace

std::map<BranchId, std::string> lock_holders(adapters::SqlResource& database,
                                             xa::Branches branches) {
  std::map<std::string, std::string> pids;
  for (const Row& row :
       database.query(fmt::format("SELECT {}, pid FROM {}", kLockKey, kLiveLocks))) {
    pids[row[0]] = row[1];
  }
  std::map<BranchId, std::string> holders;
  for (const BranchId& branch : branches) {
    const auto pid = pids.find(std::to_string(lock_key(branch.str())));
    if (pid != pids.end()) holders.emplace(branch, pid->second);
  }
  return holders;
}

xa::Activity read_activity(adapters::SqlResource& database, xa::Branches live, xa::Depth depth) {
  const bool needless = depth == xa::Depth::Waits &&
                        database.query("SELECT 1 FROM pg_locks WHERE NOT granted LIMIT 1").empty();
  return needless ? xa::Activity{} : ActivityReader(database).read(live);
}

}  // namespace tmd::postgres
