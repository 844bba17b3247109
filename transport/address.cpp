#include "transport/address.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <array>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <memory>
#include <system_error>

#include "xa/problem.hpp"

namespace tmd::transport {

std::optional<HostPort> HostPort::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  std::string_view host = text.substr(0, colon);
  const std::string_view port = text.substr(colon + 1);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host.empty() || bracketed != (host.find(':') != std::string_view::npos)) return std::nullopt;

  std::uint16_t number = 0;
  const char* end = std::from_chars(port.begin(), port.end(), number).ptr;
  if (end != port.end() || number == 0) return std::nullopt;
  return HostPort{std::string(host), std::string(port)};
}

Address Address::of_path(const std::string& path) {
  sockaddr_un local{.sun_family = AF_UNIX};
  if (path.size() >= sizeof local.sun_path) {
    throw xa::Problem(make_error_code(std::errc::filename_too_long).message());
  }
  path.copy(local.sun_path, path.size());
  Address address;
  address.size_ = sizeof local;
  std::memcpy(&address.storage_, &local, sizeof local);
  return address;
}

std::vector<Address> Address::resolve(const HostPort& place) {
  int error = 0;
  std::vector<Address> addresses = look_up(place, 0, error);
  if (error != 0) throw xa::Problem(::gai_strerror(error));
  return addresses;
}

std::optional<Address> Address::numeric(std::string_view host_and_port) {
  const std::optional<HostPort> place = HostPort::parse(host_and_port);
  if (!place) return std::nullopt;
  int error = 0;
  const std::vector<Address> addresses = look_up(*place, AI_NUMERICHOST, error);
  return addresses.empty() ? std::nullopt : std::optional(addresses.front());
}

Address Address::local_end(int socket) {
  Address address;
  ::getsockname(socket, address.room(), &address.size_);
  return address;
}

Address Address::remote_end(int socket) {
  Address address;
  ::getpeername(socket, address.room(), &address.size_);
  return address;
}

bool Address::is_loopback() const {
  if (family() == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(data())->sin6_addr);
  }
  const in_addr& ip = reinterpret_cast<const sockaddr_in*>(data())->sin_addr;
  return family() == AF_INET && ntohl(ip.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

std::string Address::str() const {
  if (is_unix()) return reinterpret_cast<const sockaddr_un*>(data())->sun_path;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (::getnameinfo(data(), size_, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return "an unknown address";
  }
  return family() == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port.data())
                              : fmt::format("{}:{}", host.data(), port.data());
}

std::vector<Address> Address::look_up(const HostPort& place, int flags, int& error) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  error = ::getaddrinfo(place.host.c_str(), place.port.c_str(), &hints, &list);
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(list, ::freeaddrinfo);
  std::vector<Address> addresses;
  for (const addrinfo* item = list; item != nullptr; item = item->ai_next) {
    Address& address = addresses.emplace_back();
    address.size_ = item->ai_addrlen;
    std::memcpy(&address.storage_, item->ai_addr, item->ai_addrlen);
  }
  return addresses;
}

}  // namespace tmd::transport
