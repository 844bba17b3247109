#include "recovery/provenance.hpp"

namespace tmd::recovery {

Provenance::Provenance(LogWriter& writer, const xa::LogState& state)
    : writer_(writer),
      log_(state.id),
      earlier_(std::make_shared<std::vector<xa::Incarnation>>(state.lineage.begin(),
                                                              state.lineage.end() - 1)),
      current_(state.lineage.back()),
      databases_(state.databases),
      distrust_(state.distrust) {}

std::string Provenance::disclaims(const TxId& id) const {
  if (id.log != log_) return "it belongs to another tmd log";
  if (id.incarnation > current_.number) return "it is from a later incarnation of this log";
  return distrust_;
}

Credentials Provenance::credentials(const xa::ResourceInfo& resource) const {
  Credentials result{.log = log_,
                     .earlier = earlier_,
                     .current = {current_.number, current_.token, writer_.position()},
                     .has_tables = resource.has_tables(),
                     .distrust = distrust_};
  if (const auto known = databases_.find(resource.name); known != databases_.end()) {
    result.pardoned = known->second.empty();
    if (!result.pardoned) result.database = known->second;
  }
  return result;
}

// The log keeps its order, so a database's identity is durable before any decision about it is.
void Provenance::learn(const std::string& resource, const Survey& survey) {
  if (!survey.database.empty() && databases_[resource].empty()) bind(resource, survey.database);
  if (survey.standing == Survey::Standing::StaleLog && distrust_.empty()) {
    writer_.amend().distrust = distrust_ = survey.trouble;
  }
}

void Provenance::pardon(const std::string& resource) {
  bind(resource, "");
  ++pardons_;
}

void Provenance::trust_again() { writer_.amend().distrust = distrust_ = ""; }

void Provenance::bind(const std::string& resource, const std::string& database) {
  writer_.amend().databases[resource] = databases_[resource] = database;
}

}  // namespace tmd::recovery
