// tmd/daemon.hpp: gives the engine its threads, timers and socket.
//
// One thread runs the engine and all client I/O. The log and each database have a lane of their
// own, so neither a slow sync nor a hanging server holds up anything else.
#pragma once

#include "tmd/config.hpp"

namespace tmd::daemon {

// Returns after SIGTERM or SIGINT, once open transactions have had a moment to end.
// Throws xa::Problem if it cannot start.
void serve(const Config& config);

}  // namespace tmd::daemon
