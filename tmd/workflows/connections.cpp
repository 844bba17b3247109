#include "tmd/workflows/connections.hpp"

#include <fmt/format.h>

#include "adapters/mysql/work.hpp"
#include "adapters/postgres/work.hpp"
#include "recovery/engine.hpp"

namespace tmd::workflows {

Clearance clearance(const recovery::Engine& engine, const std::string& resource) {
  const auto entry = engine.sites().find(resource);
  if (entry == engine.sites().end() || !entry->second.info().has_tables()) {
    return {fmt::format("tmd's config has no resource \"{}\" with tables", resource)};
  }
  const recovery::Site& site = entry->second;
  if (!engine.provenance().distrust().empty()) return {engine.provenance().distrust()};
  if (site.draining_since()) return {fmt::format("\"{}\" is drained for maintenance", resource)};
  if (!site.trouble().empty()) return {site.trouble()};
  const recovery::Credentials known = engine.provenance().credentials(site.info());
  if (!site.admitted() || !known.database) {
    return {fmt::format("tmd is connecting to \"{}\"", resource)};
  }
  return {"", {known.log, *known.database, known.current.number, known.current.token}};
}

std::unique_ptr<xa::WorkConnection> make_connection(const xa::ResourceConfig& account,
                                                    std::stop_token stop, Isolation isolation) {
  return account.info.dialect == Dialect::PostgreSQL
             ? postgres::make_work(account, std::move(stop), isolation)
             : mysql::make_work(account, std::move(stop), isolation);
}

}  // namespace tmd::workflows
