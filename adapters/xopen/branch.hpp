// adapters/xopen/branch.hpp: what an application's thread says to a switch, and what the codes
// mean.
//
// Invariant: a heuristic outcome is forgotten here only if it did no damage. Any other stays with
// the resource manager, where the daemon finds it, logs it, and then has it forgotten.
//
// Invariant: a vote is "refused" only if the branch can no longer commit.
#pragma once

#include <memory>

#include "adapters/xopen/instance.hpp"
#include "xa/branch_driver.hpp"

namespace tmd::xopen {

std::unique_ptr<xa::BranchDriver> make_driver(std::shared_ptr<Instance> instance,
                                              const xa::BranchId& branch);

}  // namespace tmd::xopen
