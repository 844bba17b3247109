// tmd/daemon.hpp: the life of the process: its sockets, its signals, and one incarnation after
// another. With the log in etcd, it has an incarnation only while it leads its group.
//
// Invariant: the sockets are served from the start to the exit, also between incarnations, so a
// client that has to wait is told so.
#pragma once

#include <filesystem>

namespace tmd::daemon {

// Returns after SIGTERM or SIGINT, once open transactions have had time to end.
// Throws xa::Problem if it cannot start.
void serve(const std::filesystem::path& config_file);

}  // namespace tmd::daemon
