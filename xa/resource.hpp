// xa/resource.hpp: one database, as the daemon reaches it over a connection of its own.
//
// Invariant: a call returns only what the database really said, and throws if it could not ask.
// Silence is never an empty list, and nothing reconnects behind the caller's back: a new connection
// may lead to another database.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <tmd/connection.hpp>

#include "xa/activity.hpp"
#include "xa/log.hpp"

namespace tmd::xa {

class ResourceError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// What clients need to know about a resource.
struct ResourceInfo {
  std::string name;
  Dialect dialect = Dialect::PostgreSQL;
  std::string schema;    // holds tmd's tables; empty if the resource does without them
  bool prepares = true;  // if not, it is a last resource, and has tables

  bool has_tables() const { return !schema.empty(); }

  Branch branch(BranchNumber number, bool writes) const {
    return {.number = number,
            .resource = name,
            .writes = writes,
            .witnessed = writes && has_tables(),
            .last = writes && !prepares};
  }

  friend bool operator==(const ResourceInfo&, const ResourceInfo&) = default;
};

// How to reach an X/Open resource manager.
struct SwitchConfig {
  std::string library;
  std::string symbol;
  std::string open;  // as secret as a password
  std::string close;
  Duration timeout{10'000};  // of each call
  bool identity_check = true;

  friend bool operator==(const SwitchConfig&, const SwitchConfig&) = default;
};

// What the daemon needs to reach it.
struct ResourceConfig {
  ResourceInfo info;
  std::string url;
  std::optional<std::string> password;  // overrides the URL's
  SwitchConfig xa_switch;               // in place of those two

  friend bool operator==(const ResourceConfig&, const ResourceConfig&) = default;
};

// Each is a sentence for people, or empty if all is well.
struct Fitness {
  std::string unusable;  // no branch can be finished here: a standby, or a missing grant
  std::string unsafe;    // a setting or version voids durability, so no new work may start
};

// The row that ties a database to a log.
struct Identity {
  std::string database;
  Incarnation stamp;  // the log had got at least this far

  friend bool operator==(const Identity&, const Identity&) = default;
};

struct PreparedBranch {
  std::string name;            // printable; spelled as an SQL literal where it has to be
  std::optional<BranchId> id;  // if some tmd named it
};

// A place in a database's own log, to which a backup can be recovered.
struct Mark {
  std::string position;
  std::string refusal;
};

enum class Teardown { Complete, Underway, Unknown };
enum class Witness { Present, Absent, Locked };

using Branches = std::span<const BranchId>;

struct Ending {
  std::optional<Finding> finding;  // none if it has not ended
  std::string reply;               // for people
  bool heuristic = false;          // the resource decided by itself, and remembers until told
};

// A resource that says itself how a branch has ended, as X/Open's do.
class SelfReporting {
 public:
  virtual ~SelfReporting() = default;

  // `listed`: whether prepared() had it just before.
  virtual Ending end(const BranchId& branch, Resolution resolution, bool listed) = 0;

  // Its heuristic ending is in the log, so the resource need no longer keep it. Never fails.
  virtual void forget(const BranchId& branch) = 0;
};

// Blocking with a bounded wait, and used by one thread at a time.
class Resource {
 public:
  virtual ~Resource() = default;

  virtual void open() = 0;
  virtual void close() = 0;
  virtual bool is_open() const = 0;

  virtual Fitness inspect() = 0;

  // Why the daemon could not finish this live branch, which runs as `account`; empty if it could.
  virtual std::string vouch(const BranchId& branch, const std::string& account) = 0;

  // Takes or keeps the lock that a daemon holds for as long as it is connected.
  virtual bool lock(LogId log) = 0;

  // Ends the connection that has that lock, and takes it. Returns why not, or nothing.
  virtual std::string seize_lock(LogId /*log*/) { return "tmd cannot end its connection"; }

  virtual std::vector<PreparedBranch> prepared() = 0;

  // Those that a live connection still has, so that it may yet prepare or finish them.
  virtual std::set<BranchId> held(Branches branches) = 0;

  // Prepared branches whose locks others wait for, and that nobody is finishing. Only PostgreSQL is
  // asked, because only there can a pooler take a client's connection away between the phases.
  virtual std::set<BranchId> with_waiters() { return {}; }

  // Ends the connection that holds the branch, if one still does. Returns why not, or nothing.
  virtual std::string evict(const BranchId& branch) = 0;

  // Whether the server has let go of a listed branch whose connection was gone before the call.
  // Until it has, finishing the branch can answer OK and do nothing.
  virtual Teardown teardown(const BranchId& branch) = 0;

  // Commits or rolls back a prepared branch. Returns why not, or nothing, which is no proof.
  virtual std::string finish(const BranchId& branch, Resolution resolution) = 0;

  // The same for any branch that prepared() lists under this name, whoever made it.
  virtual std::string finish_by_name(const std::string& name, Resolution resolution) = 0;

  // If there is one, branches are settled through it.
  virtual SelfReporting* self_reporting() { return nullptr; }

  // Names the parties that are prepared, or are among the `live` branches.
  virtual Activity activity(Branches /*live*/, Depth /*depth*/) { return {}; }

  // Makes the statement fail with which the branch waits for a lock, if the account may.
  virtual void cancel_wait(const BranchId& /*branch*/) {}

  virtual Mark mark(const std::string& /*name*/) { return {.refusal = "it has no restore points"}; }

  // The rest needs tmd's tables.

  // Why the tables cannot be used, with the SQL that mends it; empty if they can.
  virtual std::string check_tables(bool create) = 0;

  virtual std::optional<Identity> identity(LogId log) = 0;
  virtual void set_identity(LogId log, const Identity& identity) = 0;

  // Those whose witness is visible. Takes no locks.
  virtual std::set<BranchId> witnessed(Branches branches) = 0;

  // For branches that no connection holds. Absent proves that the branch was rolled back.
  virtual std::vector<Witness> probe(Branches branches) = 0;

  virtual std::vector<BranchId> witnesses_of(std::span<const TxId> transactions) = 0;

  // Up to `limit` witnesses whose names sort between the two, in order.
  virtual std::vector<BranchId> witnesses_between(const std::string& after,
                                                  const std::string& before, std::size_t limit) = 0;

  virtual void delete_witnesses(Branches branches) = 0;
};

}  // namespace tmd::xa
