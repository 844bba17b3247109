// tmd/api/http_reader.hpp: the bytes of one HTTP connection to requests that the API accepts, and
// answers to bytes.
//
// Invariant: no web page gets a request through. A browser adds Origin to each POST, asks before
// it sends JSON to another site, and names the page's own host after a rebinding of DNS.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tmd/api/exchange.hpp"

namespace tmd::daemon {

struct HttpRequest {
  std::string path;
  std::string body;
  bool keep_alive = true;
};

class HttpReader {
 public:
  explicit HttpReader(bool loopback_only);
  ~HttpReader();

  // Throws Rejection if too much is waiting.
  void hear(std::string_view bytes);

  // The next request, if all of it is there. After a Rejection the connection is of no more use.
  // What the client must hear before it sends the body goes to `output`.
  std::optional<HttpRequest> next(std::string& output);

  bool in_a_request() const;

 private:
  struct Parser;

  void check_header(std::string& output) const;

  bool loopback_only_;
  std::string unread_;
  std::unique_ptr<Parser> parser_;
};

std::string http_response(HttpStatus status, const std::string& json, bool keep_alive);

}  // namespace tmd::daemon
