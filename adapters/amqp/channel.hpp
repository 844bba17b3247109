// adapters/amqp/channel.hpp: a connection to an AMQP 0-9-1 broker, with one channel in confirm
// mode.
//
// Invariant: no call outlasts a stop or its deadline, but for the seconds of a connect. The library
// would wait for ever to write to a broker that has stopped reading.
#pragma once

#include <amqp.h>

#include <chrono>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>

#include "workflows/outbox/route.hpp"

namespace tmd::amqp {

using Deadline = std::chrono::steady_clock::time_point;

// The channel is of no more use.
class Broken : public std::runtime_error {
 public:
  explicit Broken(const std::string& message, int reply = 0)
      : std::runtime_error(message), code(reply) {}

  int code;  // the broker's, if it has said why
};

struct Event {
  enum class Kind { Confirmed, Declined, Returned, Blocked, Unblocked };

  Kind kind = Kind::Confirmed;
  std::uint64_t first = 0;  // the messages that are confirmed or declined, by their numbers
  std::uint64_t last = 0;
  std::string message_id;  // of the one that is returned
  std::string reason;
};

inline amqp_bytes_t bytes_in(const std::string& text) {
  return {text.size(), const_cast<char*>(text.data())};
}

// Calls throw Broken.
class Channel {
 public:
  Channel(const outbox::AmqpTarget& target, std::stop_token stop);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  // While it exists, the deadline or a stop shuts the socket.
  std::jthread watch(Deadline deadline) const;

  // As mandatory. Returns its number.
  std::uint64_t publish(const std::string& exchange, const std::string& routing_key,
                        const amqp_basic_properties_t& properties, const std::string& body);

  // Nothing at the deadline.
  std::optional<Event> next(Deadline deadline);

 private:
  amqp_connection_state_t state() const { return state_.get(); }

  explicit Channel(std::stop_token stop);

  amqp_socket_t* secure_socket(const outbox::AmqpTarget& target);
  void log_in(const outbox::AmqpTarget& target);
  std::optional<Event> event_of(const amqp_frame_t& frame);

  std::stop_token stop_;
  std::unique_ptr<amqp_connection_state_t_, decltype(&amqp_destroy_connection)> state_;
  std::uint64_t published_ = 0;
  int socket_ = -1;  // a copy, so that a watch never hits a number that the library has given up
};

}  // namespace tmd::amqp
