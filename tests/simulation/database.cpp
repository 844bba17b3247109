#include "tests/simulation/database.hpp"

namespace tmd::simulation {
namespace {

using xa::Operation;
using Status = xa::Reply::Status;

constexpr Duration kRedoFlushInterval = 1s;

// The daemon's patience lies between the two. Without a witness, nothing would show a false OK, so
// a teardown is assumed to be short there.
constexpr Duration kShortTeardown = 40ms;
constexpr Duration kSlowTeardown = 4s;

constexpr std::array kFates{"active", "prepared", "hidden", "committed", "rolled back"};

}  // namespace

Backend& Database::start(Branch& branch, Thread& client) {
  Backend& backend = backends.emplace(branch.id, Backend{branch, client}).first->second;
  become(branch, up() ? Fate::Active : Fate::RolledBack);
  backend.connected = backend.locked = backend.attached = up();
  return backend;
}

void Database::send(Backend& backend, Operation operation) {
  backend.reply.reset();
  if (!backend.connected || backend.hung_up) return answer(backend, Status::Lost);
  backend.busy = true;
  stage_.after(stage_.latency(), host, [this, &backend, operation] {
    if (!backend.connected) return;
    const Status status = execute(backend, operation);
    stage_.moment();
    stage_.after(stage_.up_to(1ms), host, [=, this, &backend] {
      if (backend.connected) complete(backend, operation, status);
    });
  });
}

void Database::hang_up(Backend& backend) {
  if (std::exchange(backend.hung_up, true) || backend.busy) return;
  stage_.after(stage_.latency(), host, [this, &backend] { disconnect(backend); });
}

bool Database::finish(Backend& backend, xa::Resolution resolution) {
  if (backend.branch.fate != Fate::Prepared || (backend.attached && backend.connected)) {
    return false;
  }
  if (backend.tearing_down()) {
    if (!backend.slow_teardown) {
      throw Violation("{} is finished without waiting for its teardown", backend.branch.name);
    }
    stage_.saw("a false OK hides a branch", info.name);
    become(backend.branch, Fate::Hidden);
  } else if (resolution == xa::Resolution::Commit) {
    become(backend.branch, Fate::Committed);
    sync();
  } else {
    become(backend.branch, Fate::RolledBack);
  }
  return true;
}

void Database::disconnect(Backend& backend) {
  if (!std::exchange(backend.connected, false)) return;
  if (backend.branch.fate == Fate::Committed) sync();  // a running commit is seen through
  backend.locked = false;
  if (std::exchange(backend.busy, false)) answer(backend, Status::Lost);
  if (product != Product::MariaDB || !backend.attached) return let_go(backend);

  stage_.trace(info.name, "the connection of {} is being torn down", backend.branch.name);
  backend.slow_teardown = backend.branch.witnessed && stage_.befalls(Glitch::SlowTeardown);
  stage_.after(stage_.up_to(backend.slow_teardown ? kSlowTeardown : kShortTeardown), stage_.outside,
               [this, &backend] { let_go(backend); });
}

Backend* Database::find(const xa::BranchId& id) {
  const auto found = backends.find(id);
  return found == backends.end() ? nullptr : &found->second;
}

void Database::crash(Duration downtime) {
  ++restarts_;
  down_until_ = stage_.now() + downtime;
  log_lock_free_at = {};
  for (const auto& [branch, fate] : std::exchange(unsynced_, {})) {
    stage_.saw(branch->fate == Fate::Committed ? Situation("a visible commit is undone by a crash")
                                               : Situation("a rollback comes back after a crash"),
               info.name);
    branch->returned = true;
    witnesses.erase(branch->id);
    become(*branch, fate);
  }
  for (auto& [id, backend] : backends) {
    backend.attached = false;
    disconnect(backend);
    let_go(backend);
    if (backend.branch.fate == Fate::Hidden) become(backend.branch, Fate::Prepared);
  }
}

Status Database::execute(Backend& backend, Operation operation) {
  Branch& branch = backend.branch;
  switch (operation) {
    case Operation::Prepare:
    case Operation::CommitOnePhase:
      if (stage_.befalls(Glitch::Refusal)) {
        become(branch, Fate::RolledBack);
        return Status::Refused;
      }
      if (operation == Operation::CommitOnePhase) {
        become(branch, Fate::Committed);
        return Status::Done;
      }
      if (backend.hung_up) stage_.saw("a prepare lands after its client has gone", info.name);
      become(branch, Fate::Prepared);
      sync();
      backend.attached = product == Product::MariaDB;
      return Status::Done;
    case Operation::Rollback:
      if (branch.fate == Fate::Active) become(branch, Fate::RolledBack);
      return branch.fate == Fate::RolledBack ? Status::Done : Status::Refused;
    case Operation::CommitPrepared:
    case Operation::RollbackPrepared:
      if (branch.fate != Fate::Prepared) return Status::Refused;
      become(branch, operation == Operation::CommitPrepared ? Fate::Committed : Fate::RolledBack);
      return Status::Done;
    case Operation::Abandon: break;
  }
  return Status::Refused;
}

void Database::complete(Backend& backend, Operation operation, Status status) {
  if (backend.branch.fate == Fate::Committed) sync();
  if (backend.branch.ended()) backend.attached = false;
  if (!backend.attached && (operation != Operation::Prepare || product == Product::PostgreSQL)) {
    backend.locked = false;
  }
  backend.busy = false;
  if (backend.hung_up) return disconnect(backend);
  if (stage_.befalls(Glitch::LostReply)) {
    stage_.saw("a database's reply is lost", info.name);
    if (stage_.chance(20)) return;  // not even the connection's end is heard of
    status = Status::Lost;
  }
  answer(backend, status);
}

void Database::answer(Backend& backend, Status status) {
  stage_.after(stage_.latency(), stage_.outside, [&backend, status] {
    backend.reply = status;
    backend.client.wake();
  });
}

void Database::let_go(Backend& backend) {
  backend.attached = false;
  if (backend.branch.fate == Fate::Active) become(backend.branch, Fate::RolledBack);
}

void Database::become(Branch& branch, Fate fate) {
  stage_.trace(info.name, "{} is {}", branch.name, kFates.at(static_cast<int>(fate)));
  const Fate before = std::exchange(branch.fate, fate);
  branch.was_committed = branch.was_committed || fate == Fate::Committed;
  branch.was_rolled_back = branch.was_rolled_back || fate == Fate::RolledBack;
  if (fate == Fate::Committed && branch.witnessed) witnesses.insert(branch.id);
  if (product != Product::MariaDB) return;

  if (before == Fate::Prepared && branch.ended()) {
    unsynced_.emplace_back(&branch, Fate::Prepared);
    stage_.after(stage_.up_to(kRedoFlushInterval), host, [this] { sync(); });
  } else if (fate == Fate::Committed) {
    unsynced_.emplace_back(&branch, Fate::RolledBack);
  }
}

}  // namespace tmd::simulation
