// xa/coordinator_isolation.cpp: the Coordinator's answers to deadlock detection and the gate.
#include <algorithm>

#include "xa/coordinator.hpp"

namespace tmd::xa {

// With one branch each, every cycle would be within a server.
std::vector<BranchId> Coordinator::open_branches(Time long_ago) const {
  const auto gather = [this](Time begun_by, std::size_t fewest) {
    std::vector<BranchId> all;
    for (const auto& [number, session] : sessions_) {
      if (!session.current || session.seat != kInitiator || session.current->begun > begun_by) {
        continue;
      }
      const std::vector<BranchId> branches = live_.at(*session.current).open_branches();
      if (branches.size() >= fewest) all.insert(all.end(), branches.begin(), branches.end());
    }
    return all;
  };
  return gather(long_ago, 2).empty() ? std::vector<BranchId>{} : gather(kNever, 1);
}

bool Coordinator::undecided(const TxId& id) const {
  const auto entry = live_.find(id);
  return entry != live_.end() && entry->second.undecided();
}

std::optional<TxId> Coordinator::youngest_abortable(std::span<const TxId> ids) const {
  std::optional<std::pair<Time, TxId>> youngest;
  for (const TxId& id : ids) {
    const auto entry = live_.find(id);
    if (entry == live_.end() || !entry->second.abortable()) continue;
    youngest = std::max(youngest, std::optional(std::pair(entry->second.first_begun(), id)));
  }
  return youngest ? std::optional(youngest->second) : std::nullopt;
}

std::vector<TxId> Coordinator::committing() const {
  std::vector<TxId> ids;
  for (const auto& [id, tx] : live_) {
    if (tx.committing()) ids.push_back(id);
  }
  return ids;
}

bool Coordinator::is_committing(const TxId& id) const {
  const auto entry = live_.find(id);
  return entry != live_.end() && entry->second.committing();
}

// It is called at every poll, and sets no alarm. So it must not bring up one that has passed.
void Coordinator::hasten(const TxId& id, Time now) { live_.at(id).hasten(now); }

}  // namespace tmd::xa
