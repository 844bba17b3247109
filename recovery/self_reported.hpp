// recovery/self_reported.hpp: settles branches on a resource whose own replies are the evidence.
//
// Invariant: what the resource has said of one branch is returned, even if it fails at the next. It
// may never say so again.
#pragma once

#include "recovery/settlement.hpp"

namespace tmd::recovery {

// One result for each task, in order. If the resource fails on the way, it is left closed.
std::vector<Progress> settle_by_report(xa::Resource& resource, std::span<const Task> tasks);

}  // namespace tmd::recovery
