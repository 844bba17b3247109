// xa/branch_driver.hpp: carries out the operations of one branch, on whatever the application
// enlisted: an SQL connection, or an X/Open switch.
//
// Invariant: after a branch's last operation that is idle or visibly broken, so that a pool never
// hands out one that is still in a transaction.
#pragma once

#include <chrono>

#include "xa/branch_sql.hpp"

namespace tmd::xa {

class BranchDriver {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  // What an operation needs in order to go on, from the least to the most.
  enum class Need { Nothing, AnyThread, ThisThread };

  virtual ~BranchDriver() = default;

  virtual Need need() const = 0;

  virtual Started start(Deadline deadline) = 0;

  // Sets an operation going. One that needs a thread runs in collect(), unless any thread will do
  // and `in_background` is set.
  virtual void launch(Operation operation, bool in_background) = 0;
  virtual Reply collect(Deadline deadline) = 0;
};

// A participant that speaks no SQL, and so brings its own driver.
class SelfDriven : public Participant {
 public:
  // Throws UsageError if it cannot run such a branch.
  virtual std::unique_ptr<BranchDriver> drive(BranchSpec branch) = 0;
};

}  // namespace tmd::xa
