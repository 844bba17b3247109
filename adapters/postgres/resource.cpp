#include "adapters/postgres/resource.hpp"

#include <fmt/format.h>

#include <map>

#include <tmd/postgres.hpp>

#include "adapters/common/sql_resource.hpp"
#include "adapters/postgres/activity.hpp"
#include "adapters/postgres/catalog.hpp"
#include "adapters/postgres/connect.hpp"
#include "adapters/postgres/sql.hpp"

namespace tmd::postgres {
namespace {

using xa::BranchId;

// These have a commit or a prepare on their own disk, and wait for a synchronous standby to have
// it. Ending one would make its work visible, though a failover can still lose it.
constexpr std::string_view kAwaitingStandby = "pg_stat_activity WHERE wait_event = 'SyncRep'";

std::string end_holder_of(const std::string& lock) {
  return "SELECT count(pg_terminate_backend(pid)) FROM " + holder_of(lock);
}

class PostgresResource final : public adapters::SqlResource {
 public:
  explicit PostgresResource(xa::ResourceConfig config)
      : SqlResource(config.info, table_name), config_(std::move(config)) {}

  void open() override {
    handle_ = connect(config_);
    PQsetnonblocking(handle_.get(), 1);  // or a long statement could outwait its deadline
    connection_ = Driver<PGconn>::borrow(handle_.get());

    // A pooler names a process of its own invention. It would pass these settings, the log's lock
    // and each SET ROLE on to its other clients.
    if (query("SELECT pg_catalog.pg_backend_pid()").at(0).at(0) !=
        std::to_string(PQbackendPID(handle_.get()))) {
      throw xa::ResourceError("its URL leads to a pooler, and tmd needs the server itself");
    }

    // The witness table swings between empty and large, so its statistics mislead the planner. The
    // keepalives free the log's lock soon after the daemon's host has died. On any other search
    // path, whoever may create a function could have it run with the daemon's rights.
    const Rows rows = query(fmt::format(
        "SET search_path = pg_catalog, pg_temp; SET standard_conforming_strings = on; "
        "SET default_transaction_isolation = 'read committed'; "
        "SET statement_timeout = '{}s'; SET lock_timeout = '1s'; SET enable_seqscan = off; "
        "SET jit = off; SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; "
        "SET tcp_keepalives_count = 3; SELECT current_user, {}",
        adapters::kStatementTimeout.count() - 1, force_synchronous_commit(false)));
    user_ = rows.at(0).at(0);
  }

  void close() override {
    connection_.reset();
    handle_.reset();
    locked_ = false;
  }

  bool is_open() const override { return connection_ != nullptr; }

  xa::Fitness inspect() override {
    const auto row = query("SELECT pg_is_in_recovery(), current_setting('fsync')").at(0);
    if (row[0] == "t") return {.unusable = "it is a standby, and tmd needs the primary"};
    if (row[1] != "on") return {.unsafe = "fsync is off, so a crash can lose commits; turn it on"};
    return {};
  }

  std::string vouch(const BranchId& branch, const std::string& account) override {
    const Rows holders = query(fmt::format(
        "SELECT pg_has_role(usesysid, (SELECT oid FROM pg_roles WHERE rolname = {}), 'MEMBER') "
        "FROM pg_stat_activity WHERE pid IN (SELECT pid FROM {})",
        literal(account), holder_of(branch.str())));
    if (holders.empty()) return std::string(adapters::kOtherDatabase);
    if (holders[0][0] != "t") return "the connection does not run as the role that it names";
    if (!as_role(account, "SELECT").empty()) {
      return fmt::format("its role {0} may not finish transactions of {1}; run: GRANT {1} TO {0};",
                         grantee(), identifier(account));
    }
    return config_.info.has_tables() ? let_insert_witnesses(account) : "";
  }

  bool lock(xa::LogId log) override {
    locked_ = locked_ ||
              query(fmt::format("SELECT pg_try_advisory_lock({})", lock_key(log_lock_name(log))))
                      .at(0)
                      .at(0) == "t";
    return locked_;
  }

  std::string seize_lock(xa::LogId log) override {
    const std::string lock = log_lock_name(log);
    if (std::string refusal = error_of(end_holder_of(lock)); !refusal.empty()) return refusal;
    const Result result = attempt(fmt::format("SELECT pg_advisory_lock({})", lock_key(lock)));
    locked_ = !result.error;
    return locked_ ? "" : xa::describe(*result.error);
  }

  // The view covers the whole cluster, but a branch can be finished only from its own database.
  std::vector<xa::PreparedBranch> prepared() override {
    std::vector<xa::PreparedBranch> branches;
    owners_.clear();
    for (auto& row : query(fmt::format(
             "SELECT {}, owner FROM pg_prepared_xacts WHERE database = current_database() "
             "AND NOT EXISTS (SELECT FROM {} AND backend_xid = transaction) ORDER BY prepared",
             kGidBytes, kAwaitingStandby))) {
      const std::string gid = bytes_of(row[0]);
      branches.push_back({name_of_gid(gid), BranchId::parse(gid)});
      owners_.emplace(branches.back().name, std::move(row[1]));
    }
    return branches;
  }

  std::set<BranchId> held(xa::Branches branches) override {
    std::set<BranchId> result;
    for (const auto& [branch, process] : lock_holders(*this, branches)) result.insert(branch);
    return result;
  }

  std::set<BranchId> with_waiters() override {
    std::set<BranchId> branches;
    for (const auto& row : query(fmt::format(
             "SELECT {} FROM pg_prepared_xacts WHERE database = current_database() "
             "AND transaction IN (SELECT transactionid FROM pg_locks WHERE NOT granted) "
             "AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE state = 'active' "
             "AND strpos(query, ' PREPARED ' || quote_literal(gid)) > 0)",
             kGidBytes))) {
      if (const auto branch = BranchId::parse(bytes_of(row[0]))) branches.insert(*branch);
    }
    return branches;
  }

  // A connection that has passed the latch is about to end the branch by itself. It is spared, for
  // the caller to look again, unless it has been stuck there for a while.
  std::string evict(const BranchId& branch) override {
    return error_of(fmt::format(
        "SELECT CASE WHEN pg_try_advisory_xact_lock({0}) THEN ({1}) ELSE ({1} AND pid NOT IN "
        "(SELECT pid FROM pg_stat_activity WHERE state_change > now() - interval '100 ms')) END",
        latch_key(branch.str()),
        fmt::format("{} AND pid NOT IN (SELECT pid FROM {})", end_holder_of(branch.str()),
                    kAwaitingStandby)));
  }

  xa::Teardown teardown(const BranchId& /*branch*/) override { return xa::Teardown::Complete; }

  std::string finish(const BranchId& branch, xa::Resolution resolution) override {
    return finish_listed(branch.str(), resolution);
  }

  std::string finish_by_name(const std::string& name, xa::Resolution resolution) override {
    prepared();
    return finish_listed(name, resolution);
  }

  xa::Activity activity(xa::Branches live, xa::Depth depth) override {
    return read_activity(*this, live, depth);
  }

  void cancel_wait(const BranchId& branch) override {
    attempt(
        fmt::format("SELECT pg_cancel_backend(pid) FROM pg_locks WHERE NOT granted AND "
                    "pid IN (SELECT pid FROM {})",
                    holder_of(branch.str())));
  }

  // With a transaction id the statement commits, which flushes the restore point. That commit is
  // also the one record that a recovery to this LSN replays beyond it.
  xa::Mark mark(const std::string& name) override {
    const Result result =
        attempt(fmt::format("SELECT pg_create_restore_point({}), txid_current()", literal(name)));
    if (!result.error) return {result.rows.at(0).at(0)};
    const std::string grant =
        fmt::format("; run: GRANT EXECUTE ON FUNCTION pg_create_restore_point TO {};", grantee());
    return {.refusal =
                xa::describe(*result.error) + (result.error->sqlstate == "42501" ? grant : "")};
  }

  // A commit becomes visible before it leaves the list, so the list is read first.
  std::vector<xa::Witness> probe(xa::Branches branches) override {
    std::set<std::string> listed;
    for (auto& row : query(fmt::format("SELECT gid FROM pg_prepared_xacts WHERE gid IN ({})",
                                       name_list(branches)))) {
      listed.insert(std::move(row[0]));
    }
    const std::set<BranchId> visible = witnessed(branches);
    std::vector<xa::Witness> result;
    for (const BranchId& branch : branches) {
      result.push_back(visible.contains(branch)        ? xa::Witness::Present
                       : listed.contains(branch.str()) ? xa::Witness::Locked
                                                       : xa::Witness::Absent);
    }
    return result;
  }

  void delete_witnesses(xa::Branches branches) override {
    query(fmt::format("DELETE FROM {} WHERE branch IN ({})", witness_table_, name_list(branches)));
  }

 private:
  Result attempt(const std::string& sql) override {
    connection_->send({&sql, 1});
    std::vector<Result> results =
        connection_->receive(std::chrono::steady_clock::now() + adapters::kStatementTimeout);
    for (const Result& result : results) {
      if (result.error && connection_lost(*result.error)) {
        throw xa::ResourceError(xa::describe(*result.error));
      }
    }
    return std::move(results.back());
  }

  std::vector<std::string> table_definitions() const override {
    return {fmt::format("CREATE TABLE IF NOT EXISTS {} (branch text COLLATE \"C\" PRIMARY KEY)",
                        witness_table_),
            fmt::format("CREATE TABLE IF NOT EXISTS {} (log_id text, resource text, "
                        "format int NOT NULL, database_id numeric(20) NOT NULL, "
                        "incarnation bigint NOT NULL, token numeric(20) NOT NULL, "
                        "log_position bigint NOT NULL, PRIMARY KEY (log_id, resource))",
                        identity_table_)};
  }

  std::string on_duplicate_identity(const std::string& assignments) const override {
    return "ON CONFLICT (log_id, resource) DO UPDATE SET " + assignments;
  }

  std::string grantee() override { return identifier(user_); }

  std::string error_of(const std::string& sql) {
    const Result result = attempt(sql);
    return result.error ? xa::describe(*result.error) : "";
  }

  std::string finish_listed(const std::string& name, xa::Resolution resolution) {
    const auto owner = owners_.find(name);
    if (owner == owners_.end()) return std::string(adapters::kNoLongerPrepared);
    return as_role(owner->second, finish_statement(name, resolution));
  }

  // Only the role that prepared a transaction may finish it; being a member is not enough.
  // Returns the error, or nothing.
  std::string as_role(const std::string& role, const std::string& sql) {
    const bool other = role != user_;
    Result result = other ? attempt("SET ROLE " + identifier(role)) : Result{};
    if (!result.error) result = attempt(sql);
    if (other) query("RESET ROLE");
    return result.error ? xa::describe(*result.error) : "";
  }

  // An operator who lets tmd act as a role means that role to use tmd.
  std::string let_insert_witnesses(const std::string& role) {
    const auto allowed = [&] {
      return query(fmt::format("SELECT has_schema_privilege({0}, {1}, 'USAGE') "
                               "AND has_table_privilege({0}, {2}, 'INSERT')",
                               literal(role), literal(config_.info.schema),
                               literal(witness_table_)))
                 .at(0)
                 .at(0) == "t";
    };
    if (allowed()) return {};
    const std::string on_table =
        fmt::format("GRANT INSERT ON {} TO {}", witness_table_, identifier(role));
    attempt(on_table);
    if (allowed()) return {};
    return fmt::format(
        "the role {0} may not insert witnesses; run: GRANT USAGE ON SCHEMA {1} TO "
        "{0}; {2};",
        identifier(role), identifier(config_.info.schema), on_table);
  }

  xa::ResourceConfig config_;
  Handle handle_{nullptr, PQfinish};
  std::unique_ptr<PipelinedConnection> connection_;
  std::string user_;
  bool locked_ = false;
  std::map<std::string, std::string> owners_;  // by name, from the last listing
};

}  // namespace

std::unique_ptr<adapters::SqlResource> make_resource(const xa::ResourceConfig& config) {
  return std::make_unique<PostgresResource>(config);
}

}  // namespace tmd::postgres
