// transport/address.hpp: the address of a Unix or TCP socket.
#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tmd::transport {

struct HostPort {
  std::string host;
  std::string port;

  // HOST:PORT or [IPV6]:PORT, with a port from 1 to 65535.
  static std::optional<HostPort> parse(std::string_view text);
};

class Address {
 public:
  // These throw xa::Problem.
  static Address of_path(const std::string& path);
  static std::vector<Address> resolve(const HostPort& place);

  // Nothing unless the host is an IP address.
  static std::optional<Address> numeric(std::string_view host_and_port);

  static Address local_end(int socket);
  static Address remote_end(int socket);

  const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return size_; }
  int family() const { return storage_.ss_family; }
  bool is_unix() const { return family() == AF_UNIX; }
  bool is_loopback() const;

  // The path, IP:PORT or [IPV6]:PORT.
  std::string str() const;

  friend bool operator==(const Address& left, const Address& right) {
    return left.str() == right.str();
  }

 private:
  static std::vector<Address> look_up(const HostPort& place, int flags, int& error);

  sockaddr* room() { return reinterpret_cast<sockaddr*>(&storage_); }

  sockaddr_storage storage_{};
  socklen_t size_ = sizeof storage_;
};

}  // namespace tmd::transport
