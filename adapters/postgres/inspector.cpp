#include "adapters/postgres/inspector.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "adapters/common/sql_inspector.hpp"
#include "adapters/postgres/activity.hpp"
#include "adapters/postgres/catalog.hpp"
#include "adapters/postgres/resource.hpp"
#include "adapters/postgres/sql.hpp"

namespace tmd::postgres {
namespace {

using xa::BranchId;

std::string user_in(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  for (const PQconninfoOption* option = options.get(); option && option->keyword; ++option) {
    if (option->val && std::string_view(option->keyword) == "user") return option->val;
  }
  return "tmd";
}

class PostgresInspector final : public adapters::SqlInspector {
 public:
  explicit PostgresInspector(const xa::ResourceConfig& config)
      : SqlInspector(config.info, make_resource(config)), user_(user_in(config.url)) {}

  std::string grantee_for(const std::string& account) const override {
    return identifier(account.empty() ? user_ : account);
  }

  std::vector<xa::SetupStep> setup(const xa::Accounts& accounts) const override {
    const std::string daemon = grantee_for(accounts.daemon);
    std::vector<std::string> applications;
    for (const std::string& name : accounts.applications) applications.push_back(identifier(name));

    xa::SetupStep roles{
        "Only the role that prepared a branch may finish it, so the daemon must be able to become\n"
        "each role that applications use (--application). That gives it their rights."};
    for (const std::string& application : applications) {
      if (application != daemon) grant(roles, application, daemon);
    }
    xa::SetupStep signals{"To end the connection of a client that hangs past its timeout."};
    grant(signals, "pg_signal_backend", daemon);
    xa::SetupStep statistics{"Optional: for \"tmctl blockers\" to describe other roles' sessions."};
    grant(statistics, "pg_read_all_stats", daemon);
    std::vector<xa::SetupStep> steps{
        {fmt::format("The daemon's role is yours to create and drop, since it has a password:\n"
                     "  CREATE ROLE {} LOGIN PASSWORD '...';{}",
                     daemon,
                     info_.prepares ? "\nThe server needs max_prepared_transactions of at least "
                                      "max_connections."
                                    : "")},
        roles,
        signals,
        statistics};
    if (!info_.has_tables()) return steps;

    xa::SetupStep schema{"The schema of tmd's tables."};
    const std::string name = identifier(info_.schema);
    if (info_.schema != "public") schema.statements = {"CREATE SCHEMA IF NOT EXISTS " + name};
    grant(schema, "USAGE ON SCHEMA " + name, daemon);
    for (const std::string& application : applications) {
      // Not revoked: the application may have had it before, for its own tables.
      schema.statements.push_back(fmt::format("GRANT USAGE ON SCHEMA {} TO {}", name, application));
    }
    steps.push_back(schema);
    std::ranges::move(table_steps(daemon, applications), std::back_inserter(steps));
    return steps;
  }

  std::string sql_to_finish(const BranchId& branch, xa::Resolution resolution) const override {
    return finish_statement(branch.str(), resolution);
  }

  std::string sql_to_end(const std::string& connection) const override {
    return fmt::format("SELECT pg_terminate_backend({})", connection);
  }

  xa::Activity activity(xa::Branches live) override {
    xa::Activity activity = database_->activity(live, xa::Depth::Everything);
    if (const xa::Diagnosis sight = check_sight(); sight.grade != Grade::Ok) {
      activity.blind_spots.push_back(sight.finding + "; run: " + sight.remedy);
    }
    return activity;
  }

  // A prepared branch has left its connection, and only the last statement there shows the client.
  // The locks are read first, so a branch that prepares in between is in one or the other.
  std::map<BranchId, std::string> connections(xa::Branches branches) override {
    std::map<BranchId, std::string> found = lock_holders(*database_, branches);
    for (const Row& row : query("SELECT substring(query FROM '(?:PREPARE TRANSACTION|COMMIT "
                                "PREPARED) ''([^'']+)''$'), pid "
                                "FROM pg_stat_activity WHERE datname = current_database() "
                                "AND pid <> pg_backend_pid()")) {
      const std::optional<BranchId> branch = BranchId::parse(row[0]);
      if (branch && std::ranges::count(branches, *branch) > 0) found.emplace(*branch, row[1]);
    }
    return found;
  }

  std::vector<BranchId> witnesses_in_flight(std::span<const xa::TxId>) override { return {}; }

 private:
  std::vector<xa::Diagnosis> own_checks() override {
    return {check_slots(),
            check_roles(),
            check_ending(has("pg_signal_backend"), "pg_signal_backend"),
            check_sight(),
            check_unlogged(),
            check_standbys()};
  }

  bool has(std::string_view role) {
    return value(fmt::format("SELECT pg_has_role('{}', 'USAGE')", role)) == "t";
  }

  xa::Diagnosis check_slots() {
    const Row row = query(
                        "SELECT slots, connections, used, slots >= connections AND used < slots "
                        "FROM (SELECT current_setting('max_prepared_transactions')::int slots, "
                        "current_setting('max_connections')::int connections, count(*) used "
                        "FROM pg_prepared_xacts) s")
                        .at(0);
    const std::string finding =
        fmt::format("max_prepared_transactions is {}, with {} in use; max_connections is {}",
                    row[0], row[2], row[1]);
    return unless(
        !info_.prepares || row[3] == "t", finding,
        {"prepare", row[0] == "0" || row[0] == row[2] ? Grade::Fault : Grade::Warning, finding,
         "With no slot free, a transaction that also writes elsewhere rolls back.",
         fmt::format("Finish what is left prepared, or set max_prepared_transactions to "
                     "{} or more and restart the server.",
                     row[1])});
  }

  // A role is taken to use tmd if it has one of its branches, or was let insert witnesses.
  xa::Diagnosis check_roles() {
    const std::vector<std::string> roles = column(fmt::format(
        "SELECT quote_ident(rolname) FROM pg_roles r WHERE NOT pg_has_role(r.oid, CASE WHEN "
        "current_setting('server_version_num')::int < 160000 THEN 'MEMBER' ELSE 'SET' END) AND "
        "(rolname IN (SELECT owner FROM pg_prepared_xacts WHERE database = current_database() AND "
        "gid LIKE 'tmd1-%') OR r.oid IN (SELECT grantee FROM pg_class JOIN pg_namespace n ON n.oid "
        "= relnamespace, aclexplode(relacl) WHERE nspname = {} AND relname = '{}' AND "
        "privilege_type = 'INSERT' AND grantee <> relowner)) ORDER BY 1",
        literal(info_.schema), adapters::kWitnessTable));
    return unless(roles.empty(), "tmd can act as each role that is known to use it",
                  {"roles", Grade::Fault, "tmd cannot act as " + some_of(roles),
                   "Prompt: tmd could not finish their branches, so it refuses their connections.",
                   fmt::format("GRANT {} TO {};", fmt::join(roles, ", "), database_->grantee())});
  }

  xa::Diagnosis check_sight() {
    return unless(
        has("pg_read_all_stats"), "tmd can see who holds and waits for locks",
        {"blockers", Grade::Note, "tmd cannot see the age or host of other roles' sessions",
         "\"tmctl blockers\" shows less.",
         fmt::format("GRANT pg_read_all_stats TO {};", database_->grantee())});
  }

  xa::Diagnosis check_unlogged() {
    const std::vector<std::string> tables = column(
        "SELECT oid::regclass::text FROM pg_class WHERE relpersistence = 'u' AND relkind = 'r' "
        "ORDER BY 1");
    return unless(
        tables.empty(), "no table is unlogged",
        {"storage", Grade::Warning, "unlogged: " + some_of(tables),
         "Atomic: a crash empties these tables, while the other databases keep their part.",
         "If transactions write to one: ALTER TABLE ... SET LOGGED;"});
  }

  xa::Diagnosis check_standbys() {
    const bool lagging = value(
                             "SELECT current_setting('synchronous_standby_names') = '' AND "
                             "EXISTS (SELECT FROM pg_stat_replication)") == "t";
    return unless(!lagging, "no standby follows it, or a synchronous one is required",
                  {"replication", Grade::Warning, "it replicates, and waits for no standby",
                   "Atomic: a failover can lose a branch. tmd reports that, and cannot undo it.",
                   "Set synchronous_standby_names, and promote only a synchronous standby."});
  }

  std::string user_;
};

}  // namespace

std::unique_ptr<xa::Inspector> make_inspector(const xa::ResourceConfig& config) {
  return std::make_unique<PostgresInspector>(config);
}

}  // namespace tmd::postgres
