// tests/simulation/database.hpp: a database server, with the habits of one of three products.
//
//   PostgreSQL  The witness rides with the prepare, which also frees the branch's lock.
//   MySQL       A prepared branch is detached at once, but its connection keeps the lock.
//   MariaDB     A prepared branch stays attached. A dying connection frees its lock before it lets
//               go of the branch, and finishing the branch in between answers OK and hides it. A
//               commit is visible before it is durable, and a rollback is not synced at all.
//
// On each, a statement that was sent runs even if its client has died since.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "tests/simulation/referee.hpp"

namespace tmd::simulation {

enum class Product { PostgreSQL, MySQL, MariaDB };

// The server's end of an application's connection, for as long as it serves one branch.
struct Backend {
  Branch& branch;
  Thread& client;
  bool connected = true;
  bool locked = true;    // it has the lock that is named after the branch
  bool attached = true;  // nobody else can finish the branch
  bool busy = false;     // a statement is on its way or running
  bool hung_up = false;  // the client has closed its end
  bool slow_teardown = false;
  std::optional<xa::Reply::Status> reply;

  bool tearing_down() const { return attached && !connected; }
};

class Database {
 public:
  Database(Stage& stage, Product product, xa::ResourceInfo info)
      : product(product), info(std::move(info)), stage_(stage) {}
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  // For applications. A branch that cannot start has a backend that is not connected.
  Backend& start(Branch& branch, Thread& client);
  void send(Backend& backend, xa::Operation operation);
  void hang_up(Backend& backend);

  // For other connections. finish() returns whether the server says OK.
  bool finish(Backend& backend, xa::Resolution resolution);
  void disconnect(Backend& backend);
  void sync() { unsynced_.clear(); }
  Backend* find(const xa::BranchId& id);

  void crash(Duration downtime);
  bool up() const { return stage_.now() >= down_until_; }
  int restarts() const { return restarts_; }

  const Product product;
  const xa::ResourceInfo info;
  Host host;
  std::map<xa::BranchId, Backend> backends;
  std::vector<xa::PreparedBranch> strangers;  // prepared by other managers
  std::set<xa::BranchId> witnesses;
  std::optional<xa::Identity> identity;
  Time log_lock_free_at;      // the server may be slow to notice that a daemon has gone
  int log_lock_seizures = 0;  // each ends the connection that had it
  bool outdates_log = false;  // its identity row was ahead of a log that was restored

 private:
  xa::Reply::Status execute(Backend& backend, xa::Operation operation);
  void complete(Backend& backend, xa::Operation operation, xa::Reply::Status status);
  void answer(Backend& backend, xa::Reply::Status status);
  void let_go(Backend& backend);
  void become(Branch& branch, Fate fate);

  Stage& stage_;
  Time down_until_;
  int restarts_ = 0;
  std::vector<std::pair<Branch*, Fate>> unsynced_;  // with what a crash would make of each
};

}  // namespace tmd::simulation
