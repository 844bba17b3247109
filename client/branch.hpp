// client/branch.hpp: gives each branch the driver that suits what was enlisted.
#pragma once

#include <memory>

#include "xa/branch_driver.hpp"

namespace tmd::client {

using Branch = std::unique_ptr<xa::BranchDriver>;

// Throws UsageError.
Branch make_branch(xa::BranchSpec spec, std::unique_ptr<Participant> participant);

}  // namespace tmd::client
