// xa/waits.hpp: the lock waits of several databases as one graph, in which all branches of a
// transaction are one node.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "xa/activity.hpp"
#include "xa/ids.hpp"

namespace tmd::xa {

struct Wait {
  struct End {
    std::optional<BranchId> branch;
    std::string name;      // for people
    std::string identity;  // the same in two readings only for the same local transaction
    std::string node;
  };

  End waiter;
  End holder;
  std::string wanted;
  std::string instance;  // differs if the waiter has given up, and waits again
};

using Waits = std::vector<Wait>;

// Leaves out the cycles that the server can see, and so breaks by itself.
Waits waits_in(const std::string& resource, const Activity& activity);

// Keeps those that are on a cycle, or between two.
void keep_cyclic(Waits& waits);

// Keeps those that an earlier reading showed too. Each is one wait that has lasted, so all of them
// stood at once, between the two readings.
void keep_confirmed(Waits& waits, const Waits& earlier);

// Each wait's holder is the next one's waiter. Empty if there is no cycle. In a large graph it
// settles for a short one.
Waits shortest_cycle(const Waits& waits);

// "A waits for a row of shop.stock, held by B; B waits for ..."
std::string describe(std::span<const Wait> cycle);

}  // namespace tmd::xa
