// tests/database/http/caller.hpp: a daemon with the HTTP API, and a caller that a test steers.
#pragma once

#include "tests/fixtures/checks.hpp"
#include "tmd/api/api.pb.h"

namespace tmd::test {

struct HttpAnswer {
  int status = 0;  // 0 if none came
  std::string body;
};

std::string http_request(const std::string& method, const std::string& body,
                         const std::string& more_headers = "Connection: close\r\n");
HttpAnswer send_raw(const Endpoint& endpoint, const std::string& bytes);

MATCHER_P2(IsRejected, status, text, "") {
  *result_listener << arg.status << ' ' << arg.body;
  return arg.status == status && arg.body.find(text) != std::string::npos;
}

class HttpTest : public BankTest {
 public:
  std::filesystem::path http_socket() const { return daemon.folder() / "http.sock"; }

  HttpAnswer post(const std::string& method, const std::string& body = "") const {
    return send_raw(http_socket(), http_request(method, body));
  }

 protected:
  HttpTest() { configure(""); }

  // `more` follows the socket in [http]. It takes effect at the next start.
  void configure(const std::string& more);

  Port port_;
};

// It sends every request twice, as if the first answer had been lost.
class Caller {
 public:
  Caller(const HttpTest& test, std::vector<Session*> sessions);

  // `fields` are JSON members, without the key, the id and the step.
  std::string body(const std::string& method, const std::string& fields = "") const;

  // One call; and that with all the tasks that follow from it.
  const api::Step& send(const std::string& method, const std::string& fields = "");
  const api::Step& follow(const std::string& method, const std::string& fields = "");

  // Runs the tasks of the step, and gives the fields for /v1/results.
  std::string run();

  // Enlists "orders" and "stock", and does the work of a transfer.
  void stage(const std::string& more_fields = "");

  std::string key;
  api::Step step;
  std::vector<std::uint32_t> closed;
  std::function<void(const std::string& sql, Result&)> doctor;  // may change a result

 private:
  const HttpTest& test_;
  std::vector<Session*> sessions_;
};

inline constexpr const char* kBoth = R"("enlist": [{"resource": "orders"}, {"resource": "stock"}])";

}  // namespace tmd::test
