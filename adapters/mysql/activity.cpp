#include "adapters/mysql/activity.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "adapters/common/sql_inspector.hpp"
#include "xa/branch_sql.hpp"

namespace tmd::mysql {
namespace {

using adapters::milliseconds;
using xa::BranchId;
using xa::kMetadataLock;
using xa::Party;
using Row = std::vector<std::string>;

constexpr std::array<std::string_view, 4> kOrdinaryUse{"SHARED_READ", "SHARED_WRITE", "IS", "IX"};

std::string key_of_connection(const std::string& id) { return "connection " + id; }

template <class Item>
void add_once(std::vector<Item>& items, Item item) {
  if (std::ranges::count(items, item) == 0) items.push_back(std::move(item));
}

// MariaDB names a table as `schema`.`table`, perhaps with a partition behind it.
xa::Lock lock_on(std::string_view quoted, std::string mode) {
  xa::Lock lock{.mode = std::move(mode)};
  std::size_t at = 1;
  for (std::string* name : {&lock.schema, &lock.table}) {
    for (; at < quoted.size() && (quoted[at] != '`' || quoted.substr(at++, 2) == "``"); ++at) {
      *name += quoted[at];
    }
    at += 2;
  }
  return lock;
}

class ActivityReader {
 public:
  explicit ActivityReader(const Server& server)
      : database_(server.database),
        transactions_(server.transactions),
        mariadb_(server.mariadb),
        has_tables_(server.has_tables) {}

  // Branches are named last: a connection that has a live one then has had it throughout.
  xa::Activity read(xa::Branches live, xa::Depth depth) {
    const bool everything = depth == xa::Depth::Everything;
    if (!everything && TrxTable::Clock::now() < transactions_.readable_at()) return {};
    const bool fresh = read_transactions();
    if (!everything && !(fresh && anyone_waits())) return std::move(activity_);
    mariadb_ ? read_mariadb_waits() : read_mysql_waits();

    const std::vector<xa::PreparedBranch> prepared = database_.prepared();
    std::vector<BranchId> ours;
    for (const xa::PreparedBranch& branch : prepared) {
      if (branch.id) ours.push_back(*branch.id);
    }
    if (!mariadb_) {
      if (everything || anyone_waits_for_detached()) read_mysql_locks(ours);
      read_mysql_metadata_locks();
    }
    // MariaDB keeps a prepared branch on its connection, and MySQL detaches it.
    std::set<BranchId> attached(live.begin(), live.end());
    for (const BranchId& branch : ours) {
      if (mariadb_) {
        attached.insert(branch);
      } else {
        attached.erase(branch);
      }
    }
    for (const auto& [branch, connection] :
         lock_holders(database_, std::vector(attached.begin(), attached.end()))) {
      of_connection(connection).branch = branch.str();
    }
    read_sessions();
    name_prepared(prepared);

    for (auto& [key, party] : parties_) activity_.parties.push_back(std::move(party));
    return std::move(activity_);
  }

 private:
  // Notes a view that the account may not read, and goes on without it.
  adapters::SqlResource::Rows rows(Result result) {
    if (result.error) {
      add_once(activity_.blind_spots,
               xa::describe(*result.error) + "; \"tmctl doctor\" names the grant");
    }
    return std::move(result.rows);
  }

  adapters::SqlResource::Rows rows(const std::string& sql) { return rows(database_.attempt(sql)); }

  bool anyone_waits() {
    return std::ranges::any_of(parties_,
                               [](const auto& party) { return party.second.waited.has_value(); }) ||
           (!mariadb_ && !rows("SELECT 1 FROM performance_schema.metadata_locks "
                               "WHERE lock_status = 'PENDING' LIMIT 1")
                              .empty());
  }

  bool anyone_waits_for_detached() const {
    const auto detached = [this](const std::string& key) { return parties_.at(key).prepared; };
    return std::ranges::any_of(parties_, [&](const auto& party) {
      return std::ranges::any_of(party.second.blocked_by, detached);
    });
  }

  // InnoDB lists an insert's lock only once somebody has asked for the row.
  void expose_witness_locks(const std::vector<BranchId>& branches) {
    if (has_tables_ && !branches.empty() && database_.check_tables(false).empty()) {
      database_.probe(branches);
    }
  }

  Party& of_connection(const std::string& id) {
    const std::string key = key_of_connection(id);
    return parties_.try_emplace(key, Party{.key = key, .connection = id}).first->second;
  }

  Party* of_transaction(const std::string& id) {
    const auto key = keys_.find(id);
    return key == keys_.end() || key->second.empty() ? nullptr : &parties_.at(key->second);
  }

  // Returns whether the reading is fresh. The server's own background work has no connection
  // either, and locks nothing.
  bool read_transactions() {
    TrxTable::Reading reading = transactions_.read(
        "trx_id, trx_mysql_thread_id, 1000 * TIMESTAMPDIFF(SECOND, trx_started, NOW()), "
        "1000 * TIMESTAMPDIFF(SECOND, trx_wait_started, NOW()), trx_lock_structs > 0, trx_started, "
        "CONCAT(trx_wait_started, trx_requested_lock_id)",
        "", "trx_mysql_thread_id <> 0 OR (trx_weight > 0 AND trx_state <> 'ROLLING BACK')");
    for (const Row& row : rows(std::move(reading.result))) {
      const bool detached = row[1] == "0";
      Party& party = detached ? parties_[row[0]] : of_connection(row[1]);
      if (detached) party = {.key = row[0], .prepared = true, .state = "prepared"};
      party.age = milliseconds(row[2]);
      party.waited = milliseconds(row[3]);
      if (party.waited) party.wanted = {.mode = "a row"};
      party.more_locks = mariadb_ && (detached || row[4] == "1");
      party.wait = row[6];
      party.transaction = row[0] + ' ' + row[5];
      // MariaDB gives the id 0 to all that have only read, so several of them cannot be told apart.
      if (row[4] == "1" && !keys_.try_emplace(row[0], party.key).second) keys_[row[0]].clear();
    }
    return reading.fresh;
  }

  void add_wait(const std::string& waiter_id, const std::string& holder_id, xa::Lock wanted) {
    Party* waiter = of_transaction(waiter_id);
    const Party* holder = of_transaction(holder_id);
    if (!waiter) return;
    waiter->wanted = std::move(wanted);
    if (holder) add_once(waiter->blocked_by, holder->key);
  }

  // MariaDB shows only the locks that someone waits for.
  void read_mariadb_waits() {
    for (const Row& row :
         rows("SELECT requesting_trx_id, blocking_trx_id, lock_table, lock_type = 'RECORD', "
              "lock_mode FROM information_schema.innodb_lock_waits JOIN "
              "information_schema.innodb_locks ON lock_id = blocking_lock_id")) {
      const bool on_row = row[3] == "1";
      add_wait(row[0], row[1], lock_on(row[2], on_row ? "a row" : "a table lock"));
      Party* holder = of_transaction(row[1]);
      if (holder && !holder->waited) {
        add_once(holder->locks, lock_on(row[2], (on_row ? "rows " : "") + row[4]));
      }
    }
    transactions_.touched();
  }

  // Only intention locks are read: there is one for each table, however many rows are locked.
  void read_mysql_locks(const std::vector<BranchId>& prepared) {
    expose_witness_locks(prepared);
    for (const Row& row : rows(fmt::format(
             "SELECT DISTINCT engine_transaction_id, object_schema, object_name, lock_mode, "
             "lock_type, lock_data FROM performance_schema.data_locks WHERE lock_status = "
             "'GRANTED' AND (lock_type = 'TABLE' OR object_name = '{}')",
             adapters::kWitnessTable))) {
      Party* party = of_transaction(row[0]);
      if (!party) continue;
      if (row[4] == "TABLE") {
        add_once(party->locks, {row[1], row[2], row[3]});
      } else if (party->prepared && row[5].size() > 2) {
        const std::string name = row[5].substr(1, row[5].size() - 2);  // without its quotes
        if (BranchId::parse(name)) party->branch = name;
      }
    }
  }

  void read_mysql_waits() {
    for (const Row& row :
         rows("SELECT requesting_engine_transaction_id, blocking_engine_transaction_id, "
              "object_schema, object_name, IF(lock_type = 'RECORD', 'a row', 'a table lock') FROM "
              "performance_schema.data_lock_waits JOIN performance_schema.data_locks ON "
              "engine_lock_id = requesting_engine_lock_id")) {
      add_wait(row[0], row[1], {row[2], row[3], row[4]});
    }
  }

  // Whoever uses a table holds up DDL on it, and all who queue behind that. Other requests are held
  // up only by more than ordinary use. A detached branch has no thread, and is known by its InnoDB
  // locks.
  void read_mysql_metadata_locks() {
    std::set<std::pair<std::string, std::string>> awaited_by_ddl;
    for (const Row& row : rows(
             "SELECT processlist_id, object_schema, object_name, lock_type, lock_status FROM "
             "performance_schema.metadata_locks JOIN performance_schema.threads ON thread_id = "
             "owner_thread_id WHERE object_type = 'TABLE' AND processlist_id <> CONNECTION_ID()")) {
      Party& party = of_connection(row[0]);
      if (row[4] == "GRANTED") add_once(party.locks, {row[1], row[2], row[3]});
      if (row[4] != "PENDING") continue;
      party.wanted = {row[1], row[2], kMetadataLock};
      if (row[3] == "EXCLUSIVE" || row[3] == "SHARED_NO_READ_WRITE") {
        awaited_by_ddl.emplace(row[1], row[2]);
      }
    }
    for (auto& [key, waiter] : parties_) {
      if (!waiter.wanted || waiter.wanted->mode != kMetadataLock) continue;
      const auto in_the_way = [&, &wanted = *waiter.wanted](const xa::Lock& lock) {
        return lock.schema == wanted.schema && lock.table == wanted.table &&
               (awaited_by_ddl.contains({lock.schema, lock.table}) ||
                std::ranges::count(kOrdinaryUse, lock.mode) == 0);
      };
      for (const auto& [other_key, other] : parties_) {
        if (other_key != key && std::ranges::any_of(other.locks, in_the_way)) {
          waiter.blocked_by.push_back(other_key);
        }
      }
    }
  }

  void read_sessions() {
    for (const Row& row : rows("SELECT id, user, host, command, state, 1000 * time "
                               "FROM information_schema.processlist")) {
      const bool on_metadata = row[4] == "Waiting for table metadata lock";
      if (!on_metadata && !parties_.contains(key_of_connection(row[0]))) continue;
      Party& party = of_connection(row[0]);
      party.account = row[1];
      party.host = row[2];
      party.state = row[3] == "Sleep" ? "idle in transaction" : "active";
      if (!on_metadata) continue;
      party.waited = milliseconds(row[5]);
      if (party.wanted) continue;
      party.wanted = {.mode = kMetadataLock};
      party.more_locks = true;  // MariaDB does not name the table
    }
    // Off by default on MariaDB, and the name is only a courtesy.
    const Result programs = database_.attempt(
        "SELECT processlist_id, attr_value FROM performance_schema.session_connect_attrs "
        "WHERE attr_name = 'program_name'");
    for (const Row& row : programs.rows) {
      if (parties_.contains(key_of_connection(row[0]))) of_connection(row[0]).application = row[1];
    }
  }

  void name_prepared(const std::vector<xa::PreparedBranch>& prepared) {
    std::map<std::string, Party*> by_name;
    std::vector<Party*> nameless;
    for (auto& [key, party] : parties_) {
      by_name[party.branch] = &party;
      if (party.prepared && party.branch.empty()) nameless.push_back(&party);
    }
    std::vector<std::string> left_over;
    for (const xa::PreparedBranch& branch : prepared) {
      if (const auto party = by_name.find(branch.name); party != by_name.end()) {
        party->second->prepared = true;
        party->second->state = "prepared";
      } else {
        left_over.push_back(branch.name);
      }
    }
    if (nameless.size() == 1 && left_over.size() == 1) {
      nameless[0]->branch = left_over[0];
      nameless[0]->state = "prepared (the only XID that it can be)";
      return;
    }
    for (const std::string& name : left_over) {
      parties_[name] = {
          .key = name, .branch = name, .prepared = true, .state = "prepared", .more_locks = true};
    }
  }

  adapters::SqlResource& database_;
  TrxTable& transactions_;
  bool mariadb_;
  bool has_tables_;
  std::map<std::string, Party> parties_;
  std::map<std::string, std::string> keys_;  // by InnoDB's transaction id
  xa::Activity activity_;
};

}  // namespace

std::map<BranchId, std::string> lock_holders(adapters::SqlResource& database, xa::Branches branches,
                                             const LockNamer& lock_of) {
  constexpr std::size_t kColumns = 500;
  std::map<BranchId, std::string> holders;
  while (!branches.empty()) {
    const xa::Branches batch = branches.first(std::min(branches.size(), kColumns));
    branches = branches.subspan(batch.size());
    std::vector<std::string> columns;
    for (const BranchId& branch : batch) {
      columns.push_back(fmt::format("IS_USED_LOCK('{}')", lock_of(branch)));
    }
    const Row row = database.query(fmt::format("SELECT {}", fmt::join(columns, ", "))).at(0);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (!row.at(i).empty()) holders.emplace(batch[i], row[i]);
    }
  }
  return holders;
}

xa::Activity read_activity(const Server& server, xa::Branches live, xa::Depth depth) {
  return ActivityReader(server).read(live, depth);
}

}  // namespace tmd::mysql
