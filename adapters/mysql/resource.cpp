#include "adapters/mysql/resource.hpp"

#include <cppconn/connection.h>
#include <cppconn/driver.h>
#include <cppconn/exception.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <charconv>
#include <thread>

#include <tmd/mysql.hpp>

#include "adapters/common/sql_resource.hpp"
#include "adapters/mysql/activity.hpp"
#include "adapters/mysql/error_codes.hpp"
#include "adapters/mysql/sql.hpp"
#include "adapters/mysql/url.hpp"
#include "adapters/mysql/xid.hpp"

namespace tmd::mysql {
namespace {

using xa::BranchId;
using Clock = std::chrono::steady_clock;
using Version = std::array<int, 3>;

constexpr int kMaxReadings = 6;

Version version_of(const std::string& text) {
  Version version{};
  const char* end = text.data() + text.size();
  for (const char* next = text.data(); int& part : version) {
    next = std::min(std::from_chars(next, end, part).ptr + 1, end);
  }
  return version;
}

class MysqlResource final : public adapters::SqlResource {
 public:
  explicit MysqlResource(const xa::ResourceConfig& config)
      : SqlResource(config.info, table_name),
        driver_(*get_driver_instance()),
        endpoint_(parse_url(config.url)),
        schema_(config.info.schema),
        transactions_(*this) {
    if (config.password) endpoint_.password = config.password;
  }

  void open() override {
    sql::ConnectOptionsMap options = connect_options();
    try {
      handle_.reset(driver_.connect(options));
    } catch (const sql::SQLException& error) {
      throw xa::ResourceError(xa::describe({"", error.getErrorCode(), error.what()}));
    }
    connection_ = Driver<sql::Connection>::borrow(handle_.get());
    if (endpoint_.tls != TlsMode::Disabled && query(kTlsCipherQuery).at(0).at(1).empty()) {
      throw xa::ResourceError(kNoTls);
    }

    // READ COMMITTED takes no gap locks, which would block applications' witnesses. The short
    // wait_timeout frees the log's lock soon after the daemon's host has died.
    query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
    query(
        "SET SESSION autocommit = 1, completion_type = 0, sql_mode = 'NO_ENGINE_SUBSTITUTION', "
        "sql_select_limit = 4294967295, innodb_lock_wait_timeout = 1, lock_wait_timeout = 2, "
        "wait_timeout = 15");
    version_ = query("SELECT VERSION()").at(0).at(0);
    mariadb_ = version_.find("MariaDB") != std::string::npos;
    may_list_ = !attempt("XA RECOVER").error;
  }

  void close() override {
    connection_.reset();
    handle_.reset();
    locked_ = false;
    listed_.clear();
    detached_.clear();
  }

  bool is_open() const override { return connection_ != nullptr; }

  xa::Fitness inspect() override {
    if (!may_list_) {
      return {.unusable = fmt::format(
                  "its account may not run XA RECOVER; run: GRANT XA_RECOVER_ADMIN ON *.* TO {};",
                  grantee())};
    }
    const auto row = query(
                         "SELECT @@global.read_only + 0, @@innodb_flush_log_at_trx_commit, "
                         "@@log_bin AND @@sync_binlog <> 1")
                         .at(0);
    if (row[0] != "0") return {.unusable = "read_only is on, and tmd needs the primary"};
    if (version_of(version_) < (mariadb_ ? Version{10, 5, 2} : Version{8, 0, 30})) {
      return {.unsafe = fmt::format("version {} can lose a prepared transaction; tmd needs "
                                    "MariaDB 10.5.2 or MySQL 8.0.30",
                                    version_)};
    }
    if (row[1] == "0" || row[1] == "2") {
      return {.unsafe = fmt::format("innodb_flush_log_at_trx_commit is {}, so a crash can lose "
                                    "commits; set it to 1",
                                    row[1])};
    }
    if (row[2] != "0") {
      return {.unsafe =
                  "the binary log is on and sync_binlog is not 1, so a crash can lose "
                  "commits; set it to 1"};
    }
    return {};
  }

  // Any account may finish any other's branch.
  std::string vouch(const BranchId& branch, const std::string& /*account*/) override {
    return held({&branch, 1}).empty() ? std::string(adapters::kOtherDatabase) : "";
  }

  std::string check_tables(bool create) override {
    if (std::string gap = SqlResource::check_tables(create); !gap.empty()) return gap;
    const Rows others =
        query(fmt::format("SELECT engine FROM information_schema.tables WHERE table_schema = {} "
                          "AND table_name = '{}' "
                          "AND engine <> 'InnoDB'",
                          literal(schema_), adapters::kWitnessTable));
    if (others.empty()) return {};
    return fmt::format(
        "{0} is a {1} table, which cannot roll back; run: ALTER TABLE {0} ENGINE = "
        "InnoDB;",
        witness_table_, others[0][0]);
  }

  bool lock(xa::LogId log) override { return locked_ || await_lock(log, 0); }

  std::string seize_lock(xa::LogId log) override {
    if (std::string refusal = end_holder_of(log_lock_name(log)); !refusal.empty()) return refusal;
    return await_lock(log, 1) ? "" : "its connection is slow to end";
  }

  // On MySQL, a branch is surely prepared if it is listed both before and after its one-phase lock
  // was seen free.
  std::vector<xa::PreparedBranch> prepared() override {
    std::vector<xa::PreparedBranch> branches = xa_recover();
    if (!mariadb_) {
      std::vector<BranchId> fresh;
      for (const xa::PreparedBranch& branch : branches) {
        if (branch.id && !listed_.contains(*branch.id)) fresh.push_back(*branch.id);
      }
      if (!fresh.empty()) {
        const std::set<BranchId> committing = with_lock_in_use(fresh, one_phase_lock);
        std::ranges::copy_if(fresh, std::inserter(listed_, listed_.end()),
                             [&](const BranchId& id) { return !committing.contains(id); });
        branches = xa_recover();
      }
      std::erase_if(branches, [this](const auto& b) { return b.id && !listed_.contains(*b.id); });
    }
    listed_.clear();
    for (const xa::PreparedBranch& branch : branches) {
      if (branch.id) listed_.insert(*branch.id);
    }
    return branches;
  }

  std::set<BranchId> held(xa::Branches branches) override {
    return with_lock_in_use(branches, &BranchId::short_name);
  }

  std::string evict(const BranchId& branch) override { return end_holder_of(branch.short_name()); }

  // MySQL lets go at XA PREPARE. On MariaDB, one reading serves every listed branch that had lost
  // its owner before it.
  xa::Teardown teardown(const BranchId& branch) override {
    if (!mariadb_ || detached_.contains(branch)) return xa::Teardown::Complete;
    if (Clock::now() >= transactions_.readable_at()) {
      std::set<BranchId> ownerless = listed_;
      for (const BranchId& id : held(std::vector(listed_.begin(), listed_.end())))
        ownerless.erase(id);
      last_reading_ = read_teardowns();
      if (last_reading_ == xa::Teardown::Complete) detached_ = std::move(ownerless);
      if (detached_.contains(branch)) return xa::Teardown::Complete;
    }
    // A fresh reading is due soon, unless the last attempt at one failed.
    return last_reading_ == xa::Teardown::Unknown ? last_reading_ : xa::Teardown::Underway;
  }

  std::string finish(const BranchId& branch, xa::Resolution resolution) override {
    const Result result = attempt(finish_statement(branch, resolution));
    return result.error ? xa::describe(*result.error) : "";
  }

  // A foreign branch's name is its XID as SQL, and is run only if the server itself listed it.
  std::string finish_by_name(const std::string& name, xa::Resolution resolution) override {
    for (const xa::PreparedBranch& branch : prepared()) {
      if (branch.name != name) continue;
      if (!outwait_teardowns()) return "the server is still closing a connection; try again";
      const Result result = attempt(branch.id ? finish_statement(*branch.id, resolution)
                                              : finish_statement(branch.name, resolution));
      // That is how MariaDB removes a read-only branch.
      if (!result.error || result.error->code == kXaRolledBack) return {};
      return xa::describe(*result.error) +
             (result.error->code == kUnknownXid ? "; its own connection may still have it" : "");
    }
    return std::string(adapters::kNoLongerPrepared);
  }

  xa::Activity activity(xa::Branches live, xa::Depth depth) override {
    return read_activity({*this, transactions_, mariadb_, !schema_.empty()}, live, depth);
  }

  // Only MariaDB can name the very statement. Neither server's kill can ask whether it still waits.
  void cancel_wait(const BranchId& branch) override {
    const std::string holder = fmt::format("IS_USED_LOCK('{}')", branch.short_name());
    const Result running =
        attempt(fmt::format("SELECT {} FROM information_schema.processlist WHERE id = {} AND "
                            "info NOT LIKE 'XA %' AND info NOT LIKE '%\\_LOCK(''tmd1-%'",
                            mariadb_ ? "query_id" : "id", holder));
    if (running.rows.empty()) return;
    attempt("KILL QUERY " + (mariadb_ ? "ID " + running.rows[0].at(0) : holder));
  }

  xa::Mark mark(const std::string& /*name*/) override {
    const bool renamed = !mariadb_ && version_of(version_) >= Version{8, 2, 0};
    const Result result = attempt(renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS");
    if (result.error) return {.refusal = xa::describe(*result.error)};
    if (result.rows.empty()) return {.refusal = "the binary log is off"};
    return {result.rows[0].at(0) + ':' + result.rows[0].at(1)};
  }

  // A locking read sees the row of a branch that still exists, listed or not.
  std::vector<xa::Witness> probe(xa::Branches branches) override {
    const std::set<BranchId> visible = witnessed(branches);
    std::vector<xa::Witness> result;
    for (const BranchId& branch : branches) {
      result.push_back(visible.contains(branch) ? xa::Witness::Present : lock_witness(branch));
    }
    return result;
  }

  // Given an IN list, the optimizer scans a small table, even under FORCE INDEX, and the scan waits
  // for every open branch. A join looks up each key.
  void delete_witnesses(xa::Branches branches) override {
    std::string keys;
    for (const BranchId& branch : branches) {
      keys += keys.empty() ? fmt::format("SELECT _ascii'{}' COLLATE ascii_bin k", branch.str())
                           : fmt::format(" UNION ALL SELECT '{}'", branch.str());
    }
    query(
        fmt::format("DELETE {0} FROM ({1}) k STRAIGHT_JOIN {0} FORCE INDEX (PRIMARY) ON branch = k",
                    witness_table_, keys));
  }

 private:
  static std::string literal(std::string_view text) {
    const std::vector<unsigned char> bytes(text.begin(), text.end());
    return fmt::format("_utf8mb4 X'{:02x}'", fmt::join(bytes, ""));
  }

  sql::ConnectOptionsMap connect_options() const {
    sql::ConnectOptionsMap options;
    if (endpoint_.socket.empty()) {
      const bool ipv6 = endpoint_.host.find(':') != std::string::npos;
      options["hostName"] = sql::SQLString(fmt::format(
          "tcp://{}:{}", ipv6 ? '[' + endpoint_.host + ']' : endpoint_.host, endpoint_.port));
    } else {
      options["hostName"] = sql::SQLString("unix://" + endpoint_.socket);
    }
    options["userName"] = sql::SQLString(endpoint_.user);
    options["password"] = sql::SQLString(endpoint_.password.value_or(""));
    options["OPT_CHARSET_NAME"] = sql::SQLString("utf8mb4");
    options["OPT_RECONNECT"] = false;
    options["OPT_LOCAL_INFILE"] = 0;
    options["OPT_CONNECT_TIMEOUT"] = static_cast<int>(adapters::kConnectTimeout.count());
    options["OPT_READ_TIMEOUT"] = static_cast<int>(adapters::kStatementTimeout.count());
    options["OPT_WRITE_TIMEOUT"] = static_cast<int>(adapters::kStatementTimeout.count());
    if (endpoint_.tls == TlsMode::Disabled) return options;

    options["sslEnforce"] = true;
    options["sslVerify"] = endpoint_.tls == TlsMode::VerifyIdentity;
    for (const auto& [option, file] : {std::pair{"sslCA", endpoint_.tls_ca},
                                       {"sslCert", endpoint_.tls_certificate},
                                       {"sslKey", endpoint_.tls_key}}) {
      if (!file.empty()) options[option] = sql::SQLString(file);
    }
    return options;
  }

  Result attempt(const std::string& sql) override {
    Result result = connection_->run(sql);
    if (result.error && connection_lost(*result.error)) {
      throw xa::ResourceError(xa::describe(*result.error));
    }
    return result;
  }

  std::vector<std::string> table_definitions() const override {
    constexpr std::string_view kOptions = "ENGINE = InnoDB CHARACTER SET ascii COLLATE ascii_bin";
    return {fmt::format("CREATE TABLE IF NOT EXISTS {} (branch varchar(128) PRIMARY KEY) {}",
                        witness_table_, kOptions),
            fmt::format("CREATE TABLE IF NOT EXISTS {} (log_id varchar(64), resource varchar(64), "
                        "format int NOT NULL, database_id numeric(20) NOT NULL, "
                        "incarnation bigint NOT NULL, token numeric(20) NOT NULL, "
                        "log_position bigint NOT NULL, PRIMARY KEY (log_id, resource)) {}",
                        identity_table_, kOptions)};
  }

  std::string on_duplicate_identity(const std::string& assignments) const override {
    return "ON DUPLICATE KEY UPDATE " + assignments;
  }

  std::string grantee() override {
    const std::string account = query("SELECT CURRENT_USER()").at(0).at(0);
    const std::size_t at = account.rfind('@');
    return xa::enclose(account.substr(0, at), '`') + '@' + xa::enclose(account.substr(at + 1), '`');
  }

  bool await_lock(xa::LogId log, int seconds) {
    const Rows got = query(fmt::format("SELECT GET_LOCK('{}', {})", log_lock_name(log), seconds));
    return locked_ = got.at(0).at(0) == "1";
  }

  std::string end_holder_of(const std::string& lock) {
    const Result result = attempt(fmt::format("KILL CONNECTION IS_USED_LOCK('{}')", lock));
    if (!result.error || result.error->code == kUnknownThread) return {};
    return fmt::format("{}; run: GRANT {} ON *.* TO {};", xa::describe(*result.error),
                       mariadb_ ? "CONNECTION ADMIN" : "CONNECTION_ADMIN", grantee());
  }

  std::vector<xa::PreparedBranch> xa_recover() {
    std::vector<xa::PreparedBranch> branches;
    for (const auto& row : query("XA RECOVER")) branches.push_back(read_xid(row));
    return branches;
  }

  std::set<BranchId> with_lock_in_use(xa::Branches branches, const LockNamer& lock_of) {
    std::set<BranchId> result;
    for (const auto& [branch, connection] : lock_holders(*this, branches, lock_of))
      result.insert(branch);
    return result;
  }

  // MariaDB frees a dying connection's user locks and drops it from the process list before InnoDB
  // lets go of its branch. So look for any transaction that is still tied to such a connection.
  xa::Teardown read_teardowns() {
    const TrxTable::Reading reading = transactions_.read(
        "1", "LEFT JOIN information_schema.processlist ON id = trx_mysql_thread_id",
        "trx_mysql_thread_id <> 0 AND trx_state <> 'ROLLING BACK' AND "
        "(id IS NULL OR command = 'Killed')");
    if (!reading.fresh) return xa::Teardown::Unknown;
    return reading.result.rows.empty() ? xa::Teardown::Complete : xa::Teardown::Underway;
  }

  // For a branch whose owner has no lock to watch, and which has no witness to catch a false OK.
  bool outwait_teardowns() {
    for (int readings = 0; mariadb_ && readings < kMaxReadings; ++readings) {
      std::this_thread::sleep_until(transactions_.readable_at());
      last_reading_ = read_teardowns();
      if (last_reading_ == xa::Teardown::Complete) break;
    }
    return last_reading_ != xa::Teardown::Underway;
  }

  xa::Witness lock_witness(const BranchId& branch) {
    const Result result =
        attempt(fmt::format("SELECT branch FROM {} WHERE branch = '{}' FOR UPDATE NOWAIT",
                            witness_table_, branch.str()));
    if (!result.error) return result.rows.empty() ? xa::Witness::Absent : xa::Witness::Present;
    if (result.error->code == kLockWaitTimeout || result.error->code == kLockNotAvailable) {
      return xa::Witness::Locked;
    }
    throw xa::ResourceError(xa::describe(*result.error));
  }

  sql::Driver& driver_;
  Endpoint endpoint_;
  std::string schema_;
  TrxTable transactions_;
  std::unique_ptr<sql::Connection> handle_;
  std::unique_ptr<Connection> connection_;
  std::string version_;
  bool mariadb_ = false;
  bool may_list_ = false;
  bool locked_ = false;
  std::set<BranchId> listed_;    // by the last prepared()
  std::set<BranchId> detached_;  // proven free of their connections
  xa::Teardown last_reading_ = xa::Teardown::Unknown;
};

}  // namespace

std::unique_ptr<adapters::SqlResource> make_resource(const xa::ResourceConfig& config) {
  return std::make_unique<MysqlResource>(config);
}

}  // namespace tmd::mysql
