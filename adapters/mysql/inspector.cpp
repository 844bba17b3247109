#include "adapters/mysql/inspector.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "adapters/common/sql_inspector.hpp"
#include "adapters/mysql/activity.hpp"
#include "adapters/mysql/resource.hpp"
#include "adapters/mysql/sql.hpp"
#include "adapters/mysql/url.hpp"

namespace tmd::mysql {
namespace {

using xa::BranchId;

constexpr std::array kLockViews{"data_locks", "data_lock_waits", "metadata_locks", "threads",
                                "session_connect_attrs"};

// NAME@HOST as GRANT spells it.
std::string account_named(std::string_view name) {
  const std::size_t at = name.rfind('@');
  return xa::enclose(name.substr(0, at), '`') + '@' +
         xa::enclose(at == std::string_view::npos ? "%" : name.substr(at + 1), '`');
}

// In a grant on a whole database, its name is a pattern.
std::string all_of_database(std::string_view name) {
  std::string pattern;
  for (const char c : name) {
    if (c == '_' || c == '%' || c == '\\') pattern += '\\';
    pattern += c;
  }
  return xa::enclose(pattern, '`') + ".*";
}

class MysqlInspector final : public adapters::SqlInspector {
 public:
  explicit MysqlInspector(const xa::ResourceConfig& config)
      : SqlInspector(config.info, make_resource(config)), endpoint_(parse_url(config.url)) {}

  std::string grantee_for(const std::string& account) const override {
    const std::string user = endpoint_.user.empty() ? "tmd" : endpoint_.user;
    return account_named(account.empty() ? user + "@%" : account);
  }

  std::vector<xa::SetupStep> setup(const xa::Accounts& accounts) const override {
    const std::string daemon = grantee_for(accounts.daemon);

    xa::SetupStep listing{"To list prepared branches."};
    grant(listing, "XA_RECOVER_ADMIN ON *.*", daemon);
    xa::SetupStep ending{"To end the connection of a client that hangs past its timeout."};
    grant(ending, "/*!80000 CONNECTION_ADMIN */ /*M! CONNECTION ADMIN */ ON *.*", daemon);
    xa::SetupStep process{
        "To see other accounts' transactions: for deadlocks, takeover on MariaDB, and\n"
        "\"tmctl blockers\"."};
    grant(process, "PROCESS ON *.*", daemon);
    xa::SetupStep views{"To see lock waits: for deadlocks, and \"tmctl blockers\"."};
    for (const char* view : kLockViews) {
      grant(views, fmt::format("SELECT ON performance_schema.{}", view), daemon);
    }
    std::vector<xa::SetupStep> steps{
        {fmt::format("The daemon's account is yours to create and drop, since it has a password:\n"
                     "  CREATE USER {} IDENTIFIED BY '...';\n"
                     "Only MySQL runs what is in /*!80000 ... */, and only MariaDB /*M! ... */.",
                     daemon)},
        not_on_mariadb(listing),
        ending,
        process,
        not_on_mariadb(views)};
    if (!endpoint_.database.empty()) {
      steps.push_back({"Optional: for \"tmctl doctor\" to see the tables' engines, and no data."});
      grant(steps.back(), "REFERENCES ON " + all_of_database(endpoint_.database), daemon);
    }
    if (!info_.has_tables()) return steps;

    if (info_.schema != endpoint_.database) {
      steps.push_back({"The database of tmd's tables.",
                       {"CREATE DATABASE IF NOT EXISTS " + xa::enclose(info_.schema, '`')}});
    }
    std::vector<std::string> applications;
    std::ranges::transform(accounts.applications, std::back_inserter(applications), account_named);
    std::ranges::move(table_steps(daemon, applications), std::back_inserter(steps));
    return steps;
  }

  std::string sql_to_finish(const BranchId& branch, xa::Resolution resolution) const override {
    return finish_statement(branch, resolution);
  }

  std::string sql_to_end(const std::string& connection) const override {
    return "KILL CONNECTION " + connection;
  }

  xa::Activity activity(xa::Branches live) override {
    return database_->activity(live, xa::Depth::Everything);
  }

  std::map<BranchId, std::string> connections(xa::Branches branches) override {
    return lock_holders(*database_, branches);
  }

  std::vector<BranchId> witnesses_in_flight(std::span<const xa::TxId> transactions) override {
    query("SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED");  // for the next statement only
    return database_->witnesses_of(transactions);
  }

 private:
  static xa::SetupStep not_on_mariadb(xa::SetupStep step) {
    for (std::vector<std::string>* statements : {&step.statements, &step.removal}) {
      for (std::string& statement : *statements)
        statement = fmt::format("/*!80000 {} */", statement);
    }
    return step;
  }

  bool is_mariadb() { return value("SELECT VERSION() LIKE '%MariaDB%'") == "1"; }

  // SHOW GRANTS covers the active roles too. Its lines can hold a password's hash.
  bool has_any(std::initializer_list<std::string_view> privileges) {
    for (const std::string& line : column("SHOW GRANTS")) {
      const std::size_t on = line.find(" ON ");
      if (!line.starts_with("GRANT ") || on == std::string::npos ||
          on != line.find(" ON *.* TO ")) {
        continue;
      }
      const auto listed = [&](std::string_view privilege) { return line.find(privilege) < on; };
      if (listed("ALL PRIVILEGES") || std::ranges::any_of(privileges, listed)) return true;
    }
    return false;
  }

  std::vector<xa::Diagnosis> own_checks() override {
    const bool mariadb = is_mariadb();
    const std::string_view kill = mariadb ? "CONNECTION ADMIN" : "CONNECTION_ADMIN";
    std::vector<xa::Diagnosis> checks{
        check_ending(has_any({"SUPER", kill}), fmt::format("{} ON *.*", kill)),
        check_process(mariadb)};
    if (!mariadb) checks.insert(checks.end(), {check_lock_views(), check_detach()});
    checks.insert(checks.end(), {check_engines(), check_binary_log(mariadb)});
    return checks;
  }

  xa::Diagnosis check_process(bool mariadb) {
    return unless(has_any({"PROCESS"}), "tmd can see other accounts' transactions",
                  {"process", mariadb ? Grade::Warning : Grade::Note,
                   "tmd cannot see other accounts' transactions",
                   mariadb ? "Prompt: with no proof that the server has let go of a dead client's "
                             "branch, each takeover waits. Deadlocks last until a timeout, and "
                             "\"tmctl blockers\" is blind."
                           : "Deadlocks last until a timeout, and \"tmctl blockers\" is blind.",
                   fmt::format("GRANT PROCESS ON *.* TO {};", database_->grantee())});
  }

  xa::Diagnosis check_lock_views() {
    std::vector<std::string> hidden;
    std::string grants;
    for (const char* view : kLockViews) {
      const std::string name = fmt::format("performance_schema.{}", view);
      if (!database_->attempt(fmt::format("SELECT 1 FROM {} LIMIT 0", name)).error) continue;
      hidden.push_back(name);
      grants += fmt::format("GRANT SELECT ON {} TO {}; ", name, database_->grantee());
    }
    if (value("SELECT @@performance_schema + 0") != "1") {
      hidden = {"performance_schema, which is off"};
      grants = "Set performance_schema = ON, and restart the server.";
    }
    return unless(hidden.empty(), "tmd can see who holds and waits for locks",
                  {"blockers", Grade::Warning, "tmd cannot read " + some_of(hidden),
                   "Deadlocks last until a timeout, and \"tmctl blockers\" shows less.", grants});
  }

  xa::Diagnosis check_detach() {
    const Result setting = database_->attempt("SELECT @@global.xa_detach_on_prepare + 0");
    return unless(
        !setting.error && setting.rows.at(0).at(0) == "1", "xa_detach_on_prepare is ON",
        {"prepare", Grade::Fault, "xa_detach_on_prepare is not ON",
         "Truthful: XA COMMIT could answer OK and do nothing, so such sessions cannot enlist.",
         "SET PERSIST xa_detach_on_prepare = ON;"});
  }

  // The server lists only the tables on which the account has some privilege.
  xa::Diagnosis check_engines() {
    const auto tables = query(fmt::format(
        "SELECT CONCAT(table_schema, '.', table_name, ' (', t.engine, ')'), transactions = 'YES' "
        "AND xa = 'YES' FROM information_schema.tables t JOIN information_schema.engines e ON "
        "e.engine = t.engine WHERE table_schema NOT IN ('mysql', 'sys', 'information_schema', "
        "'performance_schema') AND table_name NOT IN ('{}', '{}') ORDER BY 1",
        adapters::kWitnessTable, adapters::kIdentityTable));
    if (tables.empty()) {
      return {"storage", Grade::Note, "tmd sees no tables but its own, so it cannot check engines",
              "Atomic: a write to a MyISAM, Aria or MEMORY table would survive a rollback.",
              fmt::format("If there are others: GRANT REFERENCES ON {} TO {};",
                          endpoint_.database.empty() ? "*.*" : all_of_database(endpoint_.database),
                          database_->grantee())};
    }
    std::vector<std::string> unsafe;
    for (const Row& table : tables) {
      if (table[1] != "1") unsafe.push_back(table[0]);
    }
    return unless(unsafe.empty(), "each table that tmd can see is transactional",
                  {"storage", Grade::Warning, "not transactional: " + some_of(unsafe),
                   "Atomic: a write to one of these survives a rollback.",
                   "If transactions write to one: ALTER TABLE ... ENGINE = InnoDB;"});
  }

  xa::Diagnosis check_binary_log(bool mariadb) {
    return unless(
        value("SELECT @@log_bin + 0") == "0", "the binary log is off",
        {"binlog", Grade::Note, "the binary log gets a branch's rows when it prepares",
         fmt::format(
             "Atomic, downstream: change capture can keep rows that were rolled back, and "
             "a failover to a lagging replica can lose a branch.{}",
             mariadb ? " A crash can leave MariaDB's log and InnoDB at odds over a branch." : ""),
         "Have consumers wait for XA COMMIT, and use no replication filters."});
  }

  Endpoint endpoint_;
};

}  // namespace

std::unique_ptr<xa::Inspector> make_inspector(const xa::ResourceConfig& config) {
  return std::make_unique<MysqlInspector>(config);
}

}  // namespace tmd::mysql
