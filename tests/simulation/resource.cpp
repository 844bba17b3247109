#include "tests/simulation/resource.hpp"

#include <algorithm>

namespace tmd::simulation {
namespace {

using xa::BranchId;

constexpr Duration kStatementTimeout = 5s;

}  // namespace

void Resource::open() {
  stage_.doze(thread_);
  opened_at_restart_ = database_.restarts();
  if (!database_.up()) throw xa::ResourceError("connection refused");
  reach_server();
}

void Resource::close() {
  if (std::exchange(locked_at_seizure_, std::nullopt) == database_.log_lock_seizures &&
      opened_at_restart_ == database_.restarts()) {
    database_.log_lock_free_at = stage_.now() + stage_.latency();
  }
  opened_at_restart_.reset();
}

xa::Fitness Resource::inspect() {
  stage_.doze(thread_);
  reach_server();
  return {};
}

std::string Resource::vouch(const BranchId& branch, const std::string& /*account*/) {
  return held({&branch, 1}).empty() ? "no connection has the branch" : "";
}

bool Resource::lock(xa::LogId /*log*/) { return locked_at_seizure_ || take_lock(); }

// Another daemon may get the lock between the two statements.
std::string Resource::seize_lock(xa::LogId /*log*/) {
  reach_server();
  stage_.saw("a daemon seizes the log's lock", database_.info.name);
  ++database_.log_lock_seizures;
  database_.log_lock_free_at = stage_.now();
  return take_lock() ? "" : "its connection is slow to end";
}

std::vector<xa::PreparedBranch> Resource::prepared() {
  reach_server();
  std::vector<xa::PreparedBranch> listed = database_.strangers;
  for (const auto& [id, backend] : database_.backends) {
    if (backend.branch.fate == Fate::Prepared) listed.push_back({backend.branch.name, id});
  }
  return listed;
}

std::set<BranchId> Resource::held(xa::Branches branches) {
  reach_server();
  std::set<BranchId> result;
  for (const BranchId& branch : branches) {
    if (own(branch).locked) result.insert(branch);
  }
  return result;
}

// The server only signals the connection, which ends a little later.
std::string Resource::evict(const BranchId& branch) {
  reach_server();
  Backend& backend = own(branch);
  if (!backend.locked) return {};
  referee_.evicting(backend.branch);
  stage_.saw("the daemon ends a connection", backend.branch.name);
  stage_.after(stage_.latency(), database_.host,
               [&database = database_, &backend] { database.disconnect(backend); });
  await_reply();
  return {};
}

xa::Teardown Resource::teardown(const BranchId& /*branch*/) {
  if (database_.product != Product::MariaDB) return xa::Teardown::Complete;
  reach_server();
  if (stage_.chance(20)) return xa::Teardown::Unknown;  // the server's view was stale
  const bool complete = std::ranges::none_of(
      database_.backends, [](const auto& entry) { return entry.second.tearing_down(); });
  if (!complete) stage_.saw("a teardown holds up the daemon", database_.info.name);
  return complete ? xa::Teardown::Complete : xa::Teardown::Underway;
}

std::string Resource::finish(const BranchId& branch, xa::Resolution resolution) {
  Backend& backend = own(branch);
  if (database_.outdates_log) {
    throw Violation("an old log finishes {}, though the identity row exposes it",
                    backend.branch.name);
  }
  stage_.moment();
  reach_server();
  if (stage_.befalls(Glitch::LostReply)) {
    stage_.after(stage_.a_while(), database_.host,
                 [&stage = stage_, &database = database_, &backend, resolution,
                  restarts = database_.restarts()] {
                   if (restarts != database.restarts()) return;
                   stage.saw("a statement lands after the daemon gave it up", backend.branch.name);
                   database.finish(backend, resolution);
                 });
    throw xa::ResourceError("the connection was cut");
  }
  if (stage_.befalls(Glitch::Refusal)) return "the branch is busy";
  stage_.saw(resolution == xa::Resolution::Commit ? Situation("the daemon commits a branch")
                                                  : Situation("the daemon rolls back a branch"),
             backend.branch.name);
  if (log_.deposed()) stage_.saw("a deposed leader finishes a branch", backend.branch.name);
  const bool ok = database_.finish(backend, resolution);
  await_reply();
  return ok ? "" : "unknown XID";
}

std::string Resource::finish_by_name(const std::string& name, xa::Resolution /*resolution*/) {
  throw Violation("not its own: the daemon goes for {}, and no operator asked it to", name);
}

std::string Resource::check_tables(bool /*create*/) {
  reach_tables();
  return {};
}

std::optional<xa::Identity> Resource::identity(xa::LogId /*log*/) {
  reach_tables();
  if (database_.identity && database_.identity->stamp.number > log_.incarnation() &&
      log_.deposed()) {
    stage_.saw("a deposed leader finds a later stamp", database_.info.name);
  }
  return database_.identity;
}

void Resource::set_identity(xa::LogId /*log*/, const xa::Identity& identity) {
  reach_tables();
  if (log_.deposed() && database_.identity &&
      database_.identity->stamp.number > identity.stamp.number) {
    throw Violation("a deposed leader sets back the stamp of {}", database_.info.name);
  }
  database_.identity = identity;
  database_.sync();
}

std::set<BranchId> Resource::witnessed(xa::Branches branches) {
  reach_tables();
  std::set<BranchId> result;
  for (const BranchId& branch : branches) {
    if (database_.witnesses.contains(branch)) result.insert(branch);
  }
  return result;
}

// On PostgreSQL an active branch has not inserted its witness yet.
std::vector<xa::Witness> Resource::probe(xa::Branches branches) {
  reach_tables();
  std::vector<xa::Witness> result;
  for (const BranchId& id : branches) {
    const Branch& branch = own(id).branch;
    const bool inserted = branch.fate != Fate::Active || database_.product != Product::PostgreSQL;
    result.push_back(database_.witnesses.contains(id) ? xa::Witness::Present
                     : inserted && !branch.ended()    ? xa::Witness::Locked
                                                      : xa::Witness::Absent);
  }
  return result;
}

std::vector<BranchId> Resource::witnesses_of(std::span<const xa::TxId> transactions) {
  reach_tables();
  std::vector<BranchId> result;
  for (const BranchId& witness : database_.witnesses) {
    if (std::ranges::count(transactions, witness.tx)) result.push_back(witness);
  }
  return result;
}

std::vector<BranchId> Resource::witnesses_between(const std::string& after,
                                                  const std::string& before, std::size_t limit) {
  reach_tables();
  std::vector<BranchId> result;
  for (const BranchId& witness : database_.witnesses) {
    const std::string name = witness.str();
    if (after < name && name < before && result.size() < limit) result.push_back(witness);
  }
  if (!result.empty()) stage_.saw("the sweep finds a witness", database_.info.name);
  return result;
}

void Resource::delete_witnesses(xa::Branches branches) {
  reach_tables();
  for (const BranchId& branch : branches) {
    stage_.trace(database_.info.name, "the witness of {} is deleted", own(branch).branch.name);
    if (database_.witnesses.erase(own(branch).branch.id) > 0) database_.sync();
  }
  await_reply();
}

bool Resource::take_lock() {
  reach_server();
  if (stage_.now() < database_.log_lock_free_at) return false;
  database_.log_lock_free_at = xa::kNever;
  locked_at_seizure_ = database_.log_lock_seizures;
  return true;
}

void Resource::reach_server() {
  if (!is_open()) throw Violation("a closed connection to {} is used", database_.info.name);
  const Time give_up = stage_.now() + kStatementTimeout;
  thread_.sleep(stage_.chance(30) ? stage_.latency() : 0ms);
  while (stage_.now() < database_.host.paused_until) {
    if (stage_.now() >= give_up) throw xa::ResourceError("timed out");
    thread_.wait(std::min(database_.host.paused_until, give_up));
  }
  if (opened_at_restart_ != database_.restarts()) throw xa::ResourceError("the server went away");
  if (locked_at_seizure_ && locked_at_seizure_ != database_.log_lock_seizures) {
    throw xa::ResourceError("another daemon has ended the connection");
  }
}

void Resource::reach_tables() {
  if (!database_.info.has_tables()) throw Violation("{} has no tables", database_.info.name);
  reach_server();
}

void Resource::await_reply() {
  stage_.moment();
  if (stage_.befalls(Glitch::LostReply)) throw xa::ResourceError("the reply was lost");
}

Backend& Resource::own(const BranchId& branch) {
  Backend* backend = database_.find(branch);
  if (!backend) throw Violation("not its own: the daemon goes for {}", branch.str());
  return *backend;
}

}  // namespace tmd::simulation
