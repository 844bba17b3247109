// tests/support/broker.hpp: a throw-away RabbitMQ on loopback, and a consumer of its queues.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include <tmd/client.hpp>

#include "tests/support/service.hpp"
#include "tests/support/sockets.hpp"

struct amqp_connection_state_t_;

namespace tmd::test {

// Running once it is constructed. It keeps its ports and its data through restarts.
class Broker final : public Service {
 public:
  static constexpr const char* kPassword = "carrot-patch";

  // With a certificate it also listens for TLS. `settings` are further lines of rabbitmq.conf.
  explicit Broker(TlsOptions tls = {}, std::string settings = {});

  std::uint16_t port() const { return port_.number(); }
  std::uint16_t tls_port() const { return tls_port_.number(); }

  // With the password.
  std::string url() const { return url_at("amqp", port()); }
  static std::string url_at(const std::string& scheme, std::uint16_t port);

 private:
  Command script(const std::string& action) const;
  Command prepare_launch() override;
  bool ready() const override;

  TlsOptions tls_;
  std::string settings_;
  Port port_;
  Port tls_port_;
  Port node_port_;
  Port names_port_;
  Process names_{script("names")};
};

// Declares a durable queue, and reads from it. Throws std::runtime_error if the broker is gone.
class Queue {
 public:
  struct Delivery {
    std::uint64_t tag = 0;
    std::string id;
    std::string type;
    std::string key;
    std::string content_type;
    bool persistent = false;
    std::string body;
  };

  // With `most`, the queue declines messages while it holds that many.
  Queue(std::uint16_t port, std::string name, std::optional<int> most = {});

  // Nothing if none comes in time.
  std::optional<Delivery> next(std::chrono::milliseconds wait = kPatience);
  void acknowledge(const Delivery& delivery);

 private:
  void check(const char* what) const;

  std::string name_;
  std::unique_ptr<amqp_connection_state_t_, int (*)(amqp_connection_state_t_*)> state_;
  bool consuming_ = false;
};

}  // namespace tmd::test
