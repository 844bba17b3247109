// tmd/status.hpp: what the daemon knows without asking anyone.
#pragma once

#include "tmd/admin.hpp"

namespace tmd::daemon {

wire::Response status_of(const AdminContext& context);
wire::Response listing_of(const AdminContext& context);

}  // namespace tmd::daemon
