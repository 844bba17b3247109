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
};

// For a stream that has finished its handshake.
Admission admit(const transport::Stream& stream, const Config& config);

}  // namespace tmd::daemon
