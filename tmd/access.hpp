// tmd/access.hpp: gives a connection its role. docs/access.md has the rules.
//
// Invariant: a role comes from the kernel or from a verified certificate, never from a message.
#pragma once

#include "tmd/admin.hpp"
#include "transport/stream.hpp"

namespace tmd::daemon {

struct Admission {
  Caller caller;
  std::string refusal;  // empty if the caller has a role
  std::string account;  // the same for all its connections
};

// For a stream that has finished its handshake. `table` has the rules for its TCP port.
Admission admit(const transport::Stream& stream, const Config& config,
                std::optional<TcpConfig> Config::*table = &Config::tcp);

// As operators see a client.
std::string name_of(const std::string& application, const Caller& caller);

}  // namespace tmd::daemon
