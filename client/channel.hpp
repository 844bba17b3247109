// client/channel.hpp: frames to and from the daemon, with deadlines.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace tmd::client {

using Deadline = std::chrono::steady_clock::time_point;

// After any failure the channel is closed, and stays so.
class Channel {
 public:
  // Tries until the deadline. Throws Unavailable.
  Channel(const std::string& socket, Deadline deadline);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() { close(); }

  // False proves that the daemon will never see the message.
  bool send(std::string_view message, Deadline deadline);

  std::optional<std::string> receive(Deadline deadline);

  // Open, with nothing to read.
  bool quiet() const;

  bool is_open() const { return descriptor_ >= 0; }
  void close();

 private:
  int descriptor_ = -1;
  std::string unread_;
};

}  // namespace tmd::client
