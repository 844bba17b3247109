// tests/chaos/addressee.hpp: the application at the far end of the routes, in a process of its own.
//
// It takes messages from both inboxes, by HTTP and from RabbitMQ, all through tmd::Inbox. A
// message's effect is a row in the table "effects", where nothing but the Inbox prevents a second.
#pragma once

#include <array>
#include <istream>
#include <string>

#include "tests/chaos/mail_audit.hpp"
#include "tests/support/service.hpp"
#include "tests/support/sockets.hpp"

namespace tmd::test {

// The topics, one for each kind of destination.
inline const std::array<std::string, 3> kMailTopics{"inbox", "http", "amqp"};

// Each also names a queue and an HTTP path, for the messages that take effect in it.
inline const std::array<std::string, 2> kMailResources{"orders", "stock"};

std::string payload_of(const Letter& letter);

// Not running until start().
class Addressee final : public Service {
 public:
  Addressee(const Bank& bank, std::uint16_t broker_port, std::chrono::seconds keep);

  std::string url(const std::string& resource) const;

 private:
  Command prepare_launch() override;
  bool ready() const override;

  const Bank& bank_;
  std::uint16_t broker_port_;
  std::chrono::seconds keep_;
  Port port_;
};

// Writes a line for each message that comes again.
[[noreturn]] void be_addressee(std::istream& input);

}  // namespace tmd::test
