#include "recovery/inquiries.hpp"

#include <utility>

namespace tmd::recovery {

void Inquiries::ask(const std::string& text, const Answer& answer) {
  const std::optional<TxId> parsed = TxId::parse(text);
  if (!parsed) return answer({.id = text, .reason = "it is not a tmd transaction id"});
  const TxId id = *parsed;
  if (answered_from_memory(id, answer)) return;

  log_.find({id}, [this, id, answer](const std::optional<xa::Lookup>& lookup, Time now) {
    if (answered_from_memory(id, answer)) return;
    if (!lookup) return answer({.id = id.str(), .reason = "tmd cannot read its log"});
    if (!lookup->found.empty()) return answer(lookup->found.front().report());
    ask_witnesses(id, id.begun <= lookup->horizon, answer, now);
  });
}

bool Inquiries::answered_from_memory(const TxId& id, const Answer& answer) const {
  std::optional<xa::Report> report = coordinator_.report(id);
  if (std::string reason = provenance_.disclaims(id); !report && !reason.empty()) {
    report = {.id = id.str(), .reason = std::move(reason)};
  }
  if (!report) report = scanner_.report(id);
  if (report) answer(std::move(*report));
  return report.has_value();
}

void Inquiries::ask_witnesses(const TxId& id, bool below_horizon, const Answer& answer, Time now) {
  const auto done = [this, id, below_horizon, answer](const Sighting& sighting, Time) {
    if (answered_from_memory(id, answer)) return;
    xa::Report report{.id = id.str()};
    if (sighting.witnesses.empty()) {
      report.reason = below_horizon ? "it is older than the log's horizon"
                                    : "tmd has no record of it, and found no witness";
    } else if (sighting.held) {
      report.outcome = Outcome::InProgress;  // MariaDB shows a commit before it is durable
    } else {
      report.outcome = Outcome::Committed;
      for (const BranchId& witness :
           std::set(sighting.witnesses.begin(), sighting.witnesses.end())) {
        report.branches.push_back({.number = witness.number,
                                   .resource = witness.resource,
                                   .witnessed = true,
                                   .state = xa::BranchState::Done});
      }
    }
    answer(std::move(report));
  };
  search_.start({id}, done, nullptr, now);
}

}  // namespace tmd::recovery
