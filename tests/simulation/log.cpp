#include "tests/simulation/log.hpp"

#include <algorithm>

namespace tmd::simulation {

xa::LogState Log::start() {
  std::vector<xa::Incarnation>& lineage = disk_.state.lineage;
  incarnation_ = static_cast<std::uint32_t>(lineage.size() + 1);
  lineage.push_back({incarnation_, stage_.random()});
  if (disk_.state.shared) referee_.elected(incarnation_);
  xa::LogState state = disk_.state;
  for (const auto& [id, decision] : disk_.decisions) {
    if (decision.finished) continue;
    state.unfinished.push_back(decision);
    Transaction& tx = *referee_.find(id);
    tx.intent_inherited = decision.intent;
    stage_.saw(decision.intent ? Situation("the daemon inherits an intent")
                               : Situation("the daemon inherits a decision"),
               tx.name);
  }
  return state;
}

void Log::write(const xa::LogBatch& batch) {
  if (stage_.now() < full_until_) throw xa::LogError("the disk is full");
  unsynced_ = batch;
  stage_.moment();
  thread_.sleep(stage_.latency());
  require_lead();
  const bool fails = stage_.befalls(Glitch::LogFailure);
  if (fails && stage_.chance(50)) {
    stage_.saw("a log write fails, and is not on the disk", "log");
    full_until_ = stage_.now() + stage_.a_while();
  } else {
    store(batch);
    unsynced_.reset();
    if (fails) stage_.saw("a log write fails, but is on the disk", "log");
  }
  stage_.moment();
  if (fails) throw xa::LogError("the sync failed");
}

xa::Lookup Log::find(std::span<const xa::TxId> ids) {
  thread_.sleep(stage_.latency());
  require_lead();
  if (stage_.befalls(Glitch::LogFailure)) throw xa::LogError("the read failed");
  xa::Lookup lookup{.horizon = disk_.state.horizon};
  for (const xa::TxId& id : ids) {
    const auto found = disk_.decisions.find(id);
    if (found != disk_.decisions.end()) lookup.found.push_back(found->second);
  }
  return lookup;
}

// One decision at a time, so that a prune can be cut short anywhere.
bool Log::prune(Time cutoff) {
  require_lead();
  const auto old = std::ranges::find_if(disk_.decisions, [&](const auto& entry) {
    return entry.second.finished && std::max(entry.first.begun, *entry.second.finished) < cutoff;
  });
  if (old == disk_.decisions.end()) return false;
  if (stage_.now() < full_until_) throw xa::LogError("the disk is full");
  stage_.trace("log", "{} is pruned", referee_.find(old->first)->name);
  if (!stage_.calm()) stage_.saw("a decision is pruned while clients run", "log");
  disk_.state.horizon = std::max(disk_.state.horizon, old->first.begun);
  disk_.decisions.erase(old);
  unsynced_.reset();
  thread_.sleep(stage_.latency());
  return true;
}

xa::AuditPage Log::audit_page(std::uint64_t /*after*/, std::size_t /*limit*/) {
  throw Violation("the audit trail is read, and no operator asked for it");
}

void Log::lose_cache() {
  if (!unsynced_ || deposed()) return;
  if (stage_.chance(50)) {
    store(*unsynced_);
  } else {
    stage_.saw("a crash loses an unsynced log write", "log");
  }
  unsynced_.reset();
}

void Log::require_lead() const {
  if (!deposed()) return;
  stage_.saw("the log refuses a deposed leader", "log");
  throw xa::LogError("this tmd is no longer its group's leader");
}

void Log::store(const xa::LogBatch& batch) {
  for (const xa::Decision& decision : batch.decisions) {
    referee_.recorded(decision);
    disk_.decisions.insert_or_assign(decision.id, decision);
  }
  for (const auto& [resource, identity] : batch.databases) {
    disk_.state.databases[resource] = identity;
  }
  if (batch.position) disk_.state.lineage.back().position = *batch.position;
  if (batch.horizon) disk_.state.horizon = std::max(disk_.state.horizon, *batch.horizon);
  if (batch.distrust) disk_.state.distrust = *batch.distrust;
}

}  // namespace tmd::simulation
