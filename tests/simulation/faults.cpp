// tests/simulation/faults.cpp: what is done to the World. Each run has only some kinds of fault, so
// that those few meet often.
#include <algorithm>

#include "tests/simulation/world.hpp"

namespace tmd::simulation {

void World::choose_faults(bool with_restore) {
  surroundings_.peaceful = !with_restore && stage_.chance(3);
  if (surroundings_.peaceful) return;
  stage_.set_rate(Glitch::Delay, stage_.one_of({0, 1, 3, 8}));
  stage_.set_rate(Glitch::LostReply, stage_.one_of({0, 0, 5, 25}));
  stage_.set_rate(Glitch::Refusal, stage_.one_of({0, 0, 5, 20}));
  stage_.set_rate(Glitch::LogFailure, stage_.one_of({0, 0, 5, 25}));
  stage_.set_rate(Glitch::SlowTeardown, stage_.one_of({0, 10, 50}));

  for (const Fault fault : {&World::crash_client, &World::pause_client, &World::crash_daemon,
                            &World::crash_daemon, &World::pause_daemon, &World::cut_session,
                            &World::crash_database, &World::pause_database}) {
    if (stage_.chance(50)) faults_.push_back(fault);
  }
  if (stage_.chance(12)) {
    faults_.insert(faults_.end(), {&World::finish_from_outside, &World::fail_over});
  }
  if (disk_.state.shared) faults_.insert(faults_.end(), 4, &World::depose_daemon);
  if (with_restore) faults_.insert(faults_.end(), 4, &World::restore_log);
  strikes_left_ = faults_.empty() ? 0 : 1 + stage_.below(8);
  strike_percent_ = stage_.one_of({4, 10, 25});
}

void World::maybe_strike() {
  if (strikes_left_ == 0 || !stage_.chance(strike_percent_)) return;
  --strikes_left_;
  stage_.after(stage_.one_of({0ms, 0ms, 1ms, 3ms, 60ms}), stage_.outside, [this] {
    if (!stage_.calm()) (this->*stage_.any_of(faults_))();
  });
}

void World::crash_client() {
  Client& client = clients_[stage_.below(static_cast<int>(clients_.size()) - 1)];
  if (client.done()) return;
  stage_.saw("a client crashes", client.name);
  client.crash();
}

void World::pause_client() {
  Client& client = stage_.any_of(clients_);
  if (client.done()) return;
  stage_.saw("a client pauses", client.name);
  client.host.paused_until = std::max(client.host.paused_until, stage_.now() + stage_.a_while());
}

// What a daemon on a restored log learns from a late witness is only in its memory, so it is
// spared.
void World::crash_daemon() {
  if (!daemon().host.alive || restored_) return;
  stage_.saw("the daemon crashes", "daemon");
  daemon().crash();
  stage_.after(stage_.a_while(), stage_.outside, [this] { start_daemon(); });
}

void World::pause_daemon() {
  Host& host = daemon().host;
  if (!host.alive) return;
  stage_.saw("the daemon pauses", "daemon");
  host.paused_until = std::max(host.paused_until, stage_.now() + stage_.a_while());
}

// It is not told, and keeps its clients and its connections for longer than any retention.
void World::depose_daemon() {
  Daemon& deposed = daemon();
  if (!deposed.host.alive) return;
  if (stage_.chance(50)) pause_daemon();
  stage_.saw("the daemon is deposed", "daemon");
  deposed.lose_lead();
  start_daemon();
  stage_.after(stage_.a_while() + stage_.one_of({0s, 2s, 12s}), stage_.outside, [this, &deposed] {
    stage_.trace("daemon", "a deposed one steps down");
    deposed.crash();
  });
}

void World::cut_session() { daemon().cut_a_session(); }

void World::crash_database() {
  Database& database = stage_.any_of(databases_);
  stage_.saw("a database crashes", database.info.name);
  database.crash(stage_.a_while());
}

void World::pause_database() {
  Database& database = stage_.any_of(databases_);
  stage_.saw("a database pauses", database.info.name);
  Time& until = database.host.paused_until;
  until = std::max(until, stage_.now() + stage_.a_while());
}

void World::finish_from_outside() {
  Database& database = stage_.any_of(databases_);
  if (tamper(database, stage_.one_of({xa::Resolution::Commit, xa::Resolution::Abort}))) {
    stage_.saw("a branch is finished from outside", database.info.name);
  }
}

void World::fail_over() {
  Database& database = stage_.any_of(databases_);
  database.crash(stage_.a_while());
  if (tamper(database, xa::Resolution::Abort)) {
    stage_.saw("a failover loses a branch", database.info.name);
  }
}

// A branch that came back is left out: its witness may be pruned, and then nothing can tell.
bool World::tamper(Database& database, xa::Resolution resolution) {
  for (auto& [id, backend] : database.backends) {
    if (backend.attached || backend.branch.returned || !database.finish(backend, resolution)) {
      continue;
    }
    database.sync();
    return backend.branch.tx.tampered = true;
  }
  return false;
}

// The first strike takes the backup.
void World::restore_log() {
  if (!backup_) {
    stage_.trace("log", "is backed up");
    backup_ = disk_;
    return;
  }
  if (restored_) return;
  crash_daemon();
  stage_.saw("an old log is restored", "log");
  restored_ = true;
  disk_ = *backup_;
  const xa::Incarnation& reached = backup_->state.lineage.back();
  for (Transaction& tx : referee_.transactions()) tx.forgotten = true;
  for (Database& database : databases_) {
    database.sync();
    if (database.identity) {
      const xa::Incarnation& stamp = database.identity->stamp;
      database.outdates_log =
          std::tie(stamp.number, stamp.position) > std::tie(reached.number, reached.position);
    }
    for (const xa::BranchId& witness : database.witnesses) {
      referee_.find(witness.tx)->witnessed_when_forgotten = true;
    }
  }
}

}  // namespace tmd::simulation
