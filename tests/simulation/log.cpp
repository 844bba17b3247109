#include "tests/simulation/log.hpp"

#include <algorithm>

namespace tmd::simulation {

xa::LogState Log::start() {
  std::vector<xa::Incarnation>& lineage = disk.state.lineage;
  lineage.push_back({static_cast<std::uint32_t>(lineage.size() + 1), stage_.random()});
  xa::LogState state = disk.state;
  for (const auto& [id, decision] : disk.decisions) {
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
  thread->sleep(stage_.latency());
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
  thread->sleep(stage_.latency());
  if (stage_.befalls(Glitch::LogFailure)) throw xa::LogError("the read failed");
  xa::Lookup lookup{.horizon = disk.state.horizon};
  for (const xa::TxId& id : ids) {
    const auto found = disk.decisions.find(id);
    if (found != disk.decisions.end()) lookup.found.push_back(found->second);
  }
  return lookup;
}

// One decision at a time, so that a prune can be cut short anywhere.
bool Log::prune(Time cutoff) {
  const auto old = std::ranges::find_if(disk.decisions, [&](const auto& entry) {
    return entry.second.finished && std::max(entry.first.begun, *entry.second.finished) < cutoff;
  });
  if (old == disk.decisions.end()) return false;
  if (stage_.now() < full_until_) throw xa::LogError("the disk is full");
  stage_.trace("log", "{} is pruned", referee_.find(old->first)->name);
  if (!stage_.calm()) stage_.saw("a decision is pruned while clients run", "log");
  disk.state.horizon = std::max(disk.state.horizon, old->first.begun);
  disk.decisions.erase(old);
  unsynced_.reset();
  thread->sleep(stage_.latency());
  return true;
}

xa::AuditPage Log::audit_page(std::uint64_t /*after*/, std::size_t /*limit*/) {
  throw Violation("the audit trail is read, and no operator asked for it");
}

void Log::lose_cache() {
  if (!unsynced_) return;
  if (stage_.chance(50)) {
    store(*unsynced_);
  } else {
    stage_.saw("a crash loses an unsynced log write", "log");
  }
  unsynced_.reset();
}

void Log::store(const xa::LogBatch& batch) {
  for (const xa::Decision& decision : batch.decisions) {
    referee_.recorded(decision);
    disk.decisions.insert_or_assign(decision.id, decision);
  }
  for (const auto& [resource, identity] : batch.databases) {
    disk.state.databases[resource] = identity;
  }
  if (batch.position) disk.state.lineage.back().position = *batch.position;
  if (batch.horizon) disk.state.horizon = std::max(disk.state.horizon, *batch.horizon);
  if (batch.distrust) disk.state.distrust = *batch.distrust;
}

}  // namespace tmd::simulation
