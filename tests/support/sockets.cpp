// tests/support/sockets.cpp: loopback ports and plain stream sockets.
#include "tests/support/sockets.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

namespace tmd::test {
namespace {

struct SocketAddress {
  explicit SocketAddress(const Endpoint& endpoint) {
    if (const auto* port = std::get_if<std::uint16_t>(&endpoint)) {
      tcp = {.sin_family = AF_INET, .sin_port = htons(*port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
      size = sizeof tcp;
      return;
    }
    const std::string path = std::get<std::filesystem::path>(endpoint);
    if (path.size() >= sizeof local.sun_path) throw std::length_error(path + " is too long");
    local = {.sun_family = AF_UNIX};
    path.copy(local.sun_path, path.size());
    size = sizeof local;
  }

  union {
    sockaddr any;
    sockaddr_in tcp;
    sockaddr_un local;
  };
  socklen_t size;
};

Descriptor open_socket(const SocketAddress& address) {
  const int fd = checked(::socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
  if (address.any.sa_family == AF_INET) {
    const int on = 1;
    ::setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    ::setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  return Descriptor(fd);
}

Descriptor bind_to(const SocketAddress& address) {
  Descriptor socket = open_socket(address);
  checked(::bind(socket.get(), &address.any, address.size), "bind");
  return socket;
}

}  // namespace

Port::Port() {
  SocketAddress address(std::uint16_t{0});
  socket_ = bind_to(address);
  checked(::getsockname(socket_.get(), &address.any, &address.size), "getsockname");
  number_ = ntohs(address.tcp.sin_port);
}

Descriptor listen_on(const Endpoint& endpoint) {
  Descriptor socket = bind_to(SocketAddress(endpoint));
  checked(::listen(socket.get(), SOMAXCONN), "listen");
  return socket;
}

Descriptor connect_to(const Endpoint& endpoint) {
  const SocketAddress address(endpoint);
  Descriptor socket = open_socket(address);
  if (::connect(socket.get(), &address.any, address.size) != 0) return Descriptor();
  return socket;
}

bool send_all(const Descriptor& socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto sent =
        TEMP_FAILURE_RETRY(::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent < 0) return false;
    bytes.remove_prefix(sent);
  }
  return true;
}

std::string receive_some(const Descriptor& socket) {
  std::array<char, 16384> buffer;
  const auto size = TEMP_FAILURE_RETRY(::recv(socket.get(), buffer.data(), buffer.size(), 0));
  return size > 0 ? std::string(buffer.data(), size) : std::string();
}

}  // namespace tmd::test
