// adapters/xopen/daemon/packets.hpp: what passes between the daemon and a tmd-switch process.
//
// An Opening is answered by a Greeting, and then each Call by a Return. Both ends are one build on
// one machine, so each is sent as it lies in memory, in one packet. The open string travels this
// way because others can read a command line or an environment.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstring>
#include <string>

#include "adapters/xopen/manager.hpp"

namespace tmd::xopen {

inline constexpr std::uint32_t kPacketVersion = 1;
inline constexpr int kHostSocket = 3;  // the descriptor in tmd-switch

template <std::size_t Size>
struct Text {
  Text() = default;
  Text(const std::string& text) { text.copy(bytes.data(), Size - 1); }
  std::string str() const { return {bytes.data(), ::strnlen(bytes.data(), Size)}; }

  std::array<char, Size> bytes{};
};

struct Opening {
  std::uint32_t version = kPacketVersion;
  Text<PATH_MAX> library;
  Text<MAXINFOSIZE> symbol;
  Text<MAXINFOSIZE> open;
  Text<MAXINFOSIZE> close;
};

struct Greeting {
  Text<MAXINFOSIZE> name;
  Text<PATH_MAX> failure;
};

struct Call {
  Verb verb = Verb::Recover;
  long flags = TMNOFLAGS;
  XID xid{};
};

struct Return {
  int code = XA_OK;
  std::array<XID, kPageSize> page{};
};

// Both are false if the other end is gone.

template <class Packet>
bool send_packet(int socket, const Packet& packet) {
  return TEMP_FAILURE_RETRY(::send(socket, &packet, sizeof packet, MSG_NOSIGNAL)) == sizeof packet;
}

template <class Packet>
bool receive_packet(int socket, Packet& packet) {
  return TEMP_FAILURE_RETRY(::recv(socket, &packet, sizeof packet, MSG_TRUNC)) == sizeof packet;
}

}  // namespace tmd::xopen
