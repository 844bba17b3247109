// recovery/provenance.hpp: which log this is, which databases it belongs with, and whether it is
// known to lack decisions.
//
// Invariant: distrust is for good. A log that once proved incomplete stays so after a restart, also
// when the database that showed it is out of reach.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "recovery/log_writer.hpp"
#include "recovery/survey.hpp"

namespace tmd::recovery {

class Provenance {
 public:
  Provenance(LogWriter& writer, const xa::LogState& state)
      : writer_(writer),
        log_(state.id),
        earlier_(std::make_shared<std::vector<xa::Incarnation>>(state.lineage.begin(),
                                                                state.lineage.end() - 1)),
        current_(state.lineage.back()),
        databases_(state.databases),
        distrust_(state.distrust) {}

  xa::LogId log() const { return log_; }
  std::uint32_t incarnation() const { return current_.number; }
  const std::string& distrust() const { return distrust_; }

  // Why this log cannot speak for the transaction; empty if it can.
  std::string disclaims(const TxId& id) const {
    if (id.log != log_) return "it belongs to another tmd log";
    if (id.incarnation > current_.number) return "it is from a later incarnation of this log";
    return distrust_;
  }

  Credentials credentials(const xa::ResourceInfo& resource) const {
    Credentials result{.log = log_,
                       .earlier = earlier_,
                       .current = {current_.number, current_.token, writer_.position()},
                       .has_tables = resource.has_tables(),
                       .distrust = distrust_};
    if (const auto known = databases_.find(resource.name); known != databases_.end()) {
      result.database = known->second;
    }
    return result;
  }

  // The log keeps its order, so this is durable before any decision about that database is.
  void learn(const std::string& resource, const Survey& survey) {
    if (!survey.database.empty() && databases_.try_emplace(resource, survey.database).second) {
      writer_.record_database(resource, survey.database);
    }
    if (survey.standing == Survey::Standing::StaleLog && distrust_.empty()) {
      distrust_ = survey.trouble;
      writer_.record_distrust(distrust_);
    }
  }

 private:
  LogWriter& writer_;
  xa::LogId log_;
  std::shared_ptr<const std::vector<xa::Incarnation>> earlier_;
  xa::Incarnation current_;
  std::map<std::string, std::string> databases_;
  std::string distrust_;
};

}  // namespace tmd::recovery
