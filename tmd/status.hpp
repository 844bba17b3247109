// tmd/status.hpp: what the daemon knows without asking anyone.
#pragma once

#include "tmd/admin.hpp"

namespace tmd::daemon {

wire::Response status_of(const AdminContext& context);
wire::Response listing_of(const AdminContext& context);

// The encoded answer of a daemon that does not lead its group. Throws xa::ProtocolError for any
// request but an admin's for the status.
std::string answer_as_standby(const Group& group, const Caller& caller, std::string_view request);

}  // namespace tmd::daemon
