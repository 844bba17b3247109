// admin-cli/daemon.hpp: one question to the daemon.
#pragma once

#include "admin-cli/commands.hpp"
#include "xa/tmd.pb.h"

namespace tmd::cli {

// Returns an answer of the expected kind, or throws.
wire::Response ask(const GlobalOptions& global, const wire::Request& request,
                   wire::Response::KindCase expected);

// The leader's, or else a standby's.
wire::Status status_of_any(const GlobalOptions& global);

}  // namespace tmd::cli
