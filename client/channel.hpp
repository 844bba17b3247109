// client/channel.hpp: frames to and from the daemon, with deadlines.
#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <system_error>

#include <tmd/client.hpp>

#include "client/forks.hpp"

namespace tmd::transport {
class Address;
}

namespace tmd::client {

using Deadline = std::chrono::steady_clock::time_point;

// Any failure closes the channel, so that a late answer is never taken for a later one.
class Channel {
 public:
  // To a path, tcp://HOST:PORT or tls://HOST:PORT. Throws xa::Problem if the address or the
  // certificates are unusable.
  std::error_code connect(const std::string& address, const TlsOptions& tls, Deadline deadline);

  // False proves that the daemon will never see the message.
  bool send(std::string_view message, Deadline deadline);

  // After a stop, from any thread, the channel can only send. The caller closes it.
  std::optional<std::string> receive(Deadline deadline, const std::stop_token& stop = {});

  // Open, with nothing to read.
  bool quiet() const;
  bool quiet_until(Deadline deadline, const std::stop_token& stop) const;

  // False in a child of the process that connected it.
  bool is_open() const { return stream_ && stream_->socket() >= 0; }
  void close();

  // Set if that is what closed it.
  const std::string& tls_failure() const { return tls_failure_; }

 private:
  std::error_code dial(const transport::Address& address, Deadline deadline);
  std::error_code shake_hands(Deadline deadline);
  void stop_reading() const;
  bool read_more(Deadline deadline);

  // Whether the call that gave this status is worth making again.
  bool await(transport::Status status, Deadline deadline) const;

  PrivateStream stream_;
  std::string unread_;
  std::string tls_failure_;
};

}  // namespace tmd::client
