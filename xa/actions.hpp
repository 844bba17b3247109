// xa/actions.hpp: everything that the daemon's half of the protocol asks the world to do.
#pragma once

#include <optional>
#include <string>

#include "xa/decision.hpp"
#include "xa/messages.hpp"

namespace tmd::xa {

// Bring one branch to an end, and say how it really ended.
struct Order {
  BranchId branch;
  std::optional<Resolution> resolution;  // without one, only find out how it stands
  bool witnessed = false;
  Time due;
  Time evict_at;  // until then, a connection that holds the branch may finish it itself
};

enum class Haste {
  Now,
  Soon,  // nothing waits for it, so it may share a later write's sync
};

enum class Severity { Info, Warning, Error };

// No action calls back into the protocol before it returns.
class Actions {
 public:
  virtual ~Actions() = default;

  virtual void answer(SessionId session, const Response& response) = 0;

  // Each record leads to one Coordinator::recorded(), in order, once it is durable.
  virtual void record(const Decision& decision, Haste haste) = 0;

  // Leads to Coordinator::settled(). A second order for a branch can only hasten the first.
  virtual void settle(const Order& order) = 0;

  // Leads to Coordinator::has_waiters() if the branch is prepared and others wait for its locks.
  virtual void watch(const BranchId& branch) = 0;

  virtual void prune_witness(const BranchId& branch) = 0;

  virtual void damaged(const Decision& decision, const Branch& branch, Time now) = 0;

  virtual void say(Severity severity, const std::string& text) = 0;
};

}  // namespace tmd::xa
