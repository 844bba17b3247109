// tests/support/receiver.hpp: an HTTP(S) service on loopback, for tmd to call.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <tmd/client.hpp>

#include "tests/support/sockets.hpp"

namespace tmd::test {

// Listening once it is constructed. Each connection has a thread, so a handler may block.
class Receiver {
 public:
  struct Request {
    std::string method;
    std::string target;
    std::map<std::string, std::string> headers;  // by their names in lower case
    std::string body;

    // Empty if it is missing.
    std::string header(const std::string& name) const;

    // Whether Tmd-Signature is right for that secret.
    bool signed_with(const std::string& secret) const;
  };

  struct Reply {
    static constexpr int kHangUp = 0;  // as a status: ends the connection without an answer

    int status = 200;
    std::string body;
    std::map<std::string, std::string> headers;
  };

  using Handler = std::function<Reply(const Request&)>;

  // With a certificate it speaks TLS, and with `tls.ca` it demands one. `port` is for one that must
  // come back at the same address in another process.
  explicit Receiver(Handler handler, const TlsOptions& tls = {}, std::uint16_t port = 0);
  ~Receiver();

  std::uint16_t port() const;
  std::string url(const std::string& target = "/") const;

  // Ends all connections, waits for the handlers, and refuses new ones until start().
  void stop();
  void start();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tmd::test
