// tests/support/sockets.hpp: loopback ports and plain stream sockets.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <variant>

#include "tests/support/files.hpp"

namespace tmd::test {

// A port on 127.0.0.1, or a Unix socket.
using Endpoint = std::variant<std::uint16_t, std::filesystem::path>;

// Keeps a port bound without listening. The kernel then gives it to nobody else, even while its
// server is down, yet a server that sets SO_REUSEADDR can listen on it.
class Port {
 public:
  Port();

  std::uint16_t number() const { return number_; }

 private:
  Descriptor socket_;
  std::uint16_t number_ = 0;
};

Descriptor listen_on(const Endpoint& endpoint);

// Empty if nothing listens there.
Descriptor connect_to(const Endpoint& endpoint);

// False if the connection has ended.
bool send_all(const Descriptor& socket, std::string_view bytes);

// Waits for some bytes. Empty if the connection has ended.
std::string receive_some(const Descriptor& socket);

}  // namespace tmd::test
