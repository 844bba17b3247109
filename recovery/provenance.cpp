#include "recovery/provenance.hpp"

#include <utility>

namespace tmd::recovery {

Provenance::Provenance(LogWriter& writer, const xa::LogState& state)
    : writer_(writer),
      log_(state.id),
      earlier_(std::make_shared<std::vector<xa::Incarnation>>(state.lineage.begin(),
                                                              state.lineage.end() - 1)),
      current_(state.lineage.back()),
      shared_(state.shared),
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
                     .distrust = distrust_,
                     .shared = shared_};
  if (const auto known = databases_.find(resource.name); known != databases_.end()) {
    result.pardoned = known->second.pardoned;
    if (!known->second.database.empty()) result.database = known->second.database;
  }
  if (const auto last = admitted_.find(resource.name); last != admitted_.end()) {
    result.returning = true;
    if (!result.pardoned) result.stamped = last->second;
  }
  return result;
}

// The log keeps its order, so a database's identity is durable before any decision about it is.
void Provenance::learn(const std::string& resource, const Survey& survey) {
  if (survey.standing == Survey::Standing::Admitted) admitted_[resource] = survey.stamp;
  if (!survey.database.empty()) bind(resource, {survey.database});
  if (survey.standing == Survey::Standing::StaleLog && distrust_.empty()) {
    writer_.amend().distrust = distrust_ = survey.trouble;
  }
}

void Provenance::pardon(const std::string& resource) {
  bind(resource, {.pardoned = true});
  ++pardons_;
}

void Provenance::trust_again(const std::vector<std::string>& resources) {
  writer_.amend().distrust = distrust_ = "";
  for (const std::string& resource : resources) {
    bind(resource, {databases_[resource].database, true});
  }
  ++pardons_;
}

void Provenance::bind(const std::string& resource, const xa::Binding& binding) {
  if (std::exchange(databases_[resource], binding) == binding) return;
  writer_.amend().databases[resource] = binding;
}

}  // namespace tmd::recovery
