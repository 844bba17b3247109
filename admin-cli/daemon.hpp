// admin-cli/daemon.hpp: one question to the daemon.
#pragma once

#include "admin-cli/commands.hpp"
#include "xa/tmd.pb.h"

namespace tmd::cli {

// Returns an answer of the expected kind, or throws.
wire::Response ask(const GlobalOptions& global, const wire::Request& request,
                   wire::Response::KindCase expected);

}  // namespace tmd::cli
