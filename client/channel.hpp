// client/channel.hpp: frames to and from the daemon, with deadlines.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

namespace tmd::client {

using Deadline = std::chrono::steady_clock::time_point;

// Any failure closes the channel, so that a late answer is never taken for a later one.
class Channel {
 public:
  Channel() = default;
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() { close(); }

  std::error_code connect(const std::string& socket);

  // False proves that the daemon will never see the message.
  bool send(std::string_view message, Deadline deadline);

  std::optional<std::string> receive(Deadline deadline);

  // Open, with nothing to read.
  bool quiet() const;

  bool is_open() const { return descriptor_ >= 0; }
  void close();

 private:
  bool read_more(Deadline deadline);

  int descriptor_ = -1;
  std::string unread_;
};

}  // namespace tmd::client
