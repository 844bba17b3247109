#include "adapters/guard/provision.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "adapters/common/table_name.hpp"
#include "adapters/mysql/resource.hpp"
#include "adapters/postgres/resource.hpp"
#include "xa/branch_sql.hpp"

namespace tmd::adapters {
namespace {

// Throws xa::ResourceError.
std::unique_ptr<SqlResource> log_in(const xa::ResourceConfig& account) {
  std::unique_ptr<SqlResource> database = account.info.dialect == Dialect::PostgreSQL
                                              ? postgres::make_resource(account)
                                              : mysql::make_resource(account);
  database->open();
  return database;
}

std::vector<std::string> trials_of(const xa::WorkTable& table, const SqlResource& worker) {
  std::vector<std::string> trials = table.trials;
  trials.push_back(fmt::format("SELECT 1 FROM {} WHERE 1 = 0", worker.identity_table()));
  return trials;
}

void require_admitted(SqlResource& database, const xa::Warrant& warrant) {
  const std::optional<xa::Identity> identity = database.identity(warrant.log);
  if (identity && identity->database == warrant.database) return;
  throw xa::ResourceError(std::string(kOtherDatabase));
}

}  // namespace

std::vector<std::string> rights_beside_tables(const xa::ResourceInfo& resource) {
  std::vector<std::string> rights{"SELECT ON " +
                                  table_name(resource.dialect, resource.schema, kIdentityTable)};
  if (resource.dialect == Dialect::PostgreSQL) {
    rights.push_back("USAGE ON SCHEMA " + xa::enclose(resource.schema, '"'));
  }
  return rights;
}

std::string table_trouble(const xa::ResourceConfig& account, const xa::WorkTable& table) try {
  const std::unique_ptr<SqlResource> worker = log_in(account);
  const std::optional<DatabaseError> error = worker->first_error(trials_of(table, *worker));
  return error ? xa::describe(*error) : "";
} catch (const xa::ResourceError& error) {
  return error.what();
}

std::string provide_table(const xa::WorkLogin& login, const xa::Warrant& warrant,
                          const xa::WorkTable& table, bool may_create,
                          const std::stop_token& stop) try {
  const std::unique_ptr<SqlResource> worker = log_in(login.worker);
  const std::vector<std::string> trials = trials_of(table, *worker);
  if (!worker->first_error(trials)) return {};
  if (stop.stop_requested()) return "tmd is stopping";

  std::vector<std::string> grants{
      fmt::format("GRANT {} ON {} TO {}", table.rights, table.name, worker->grantee())};
  for (const std::string& right : rights_beside_tables(login.worker.info)) {
    grants.push_back(fmt::format("GRANT {} TO {}", right, worker->grantee()));
  }
  const std::unique_ptr<SqlResource> owner = log_in(login.owner);
  require_admitted(*owner, warrant);
  const bool left_to_worker = may_create && owner->first_error(table.definition);
  if (owner->grantee() != worker->grantee()) {
    for (const std::string& grant : grants) owner->attempt(grant);
    if (left_to_worker && !worker->first_error({trials.back()})) {
      require_admitted(*worker, warrant);
      worker->first_error(table.definition);
    }
  }
  const std::optional<DatabaseError> error = worker->first_error(trials);
  if (!error) return {};
  return fmt::format("{} cannot be used: {}. Have a DBA run: {}; {};", table.name,
                     xa::describe(*error), fmt::join(table.definition, "; "),
                     fmt::join(grants, "; "));
} catch (const xa::ResourceError& error) {
  return error.what();
}

}  // namespace tmd::adapters
