// A portal books a flight and a hotel room through two services, and gets both or neither.
#pragma once

#include <utility>  // Boost 1.74 uses std::exchange without it

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <cstdint>
#include <string>

namespace travel {

namespace http = boost::beast::http;
using boost::asio::ip::tcp;

inline constexpr const char* kTokenHeader = "Tmd-Token";

inline tcp::endpoint on_this_host(std::uint16_t port) {
  return {boost::asio::ip::address_v4::loopback(), port};
}

// Returns the exit status.
int book_trip(const std::string& socket, std::uint16_t flights, std::uint16_t hotels, int trip);

[[noreturn]] void serve_flights(const std::string& socket, const std::string& url,
                                std::uint16_t port);

}  // namespace travel
