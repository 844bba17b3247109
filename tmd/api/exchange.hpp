// tmd/api/exchange.hpp: one request to the HTTP API and its answer, apart from the socket.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "tmd/access.hpp"
#include "xa/problem.hpp"

namespace tmd::daemon {

enum class HttpStatus : unsigned {
  Ok = 200,
  BadRequest = 400,
  Forbidden = 403,
  NotFound = 404,
  MethodNotAllowed = 405,
  Conflict = 409,
  Gone = 410,
  TooLarge = 413,
  UnsupportedType = 415,
  TooManyRequests = 429,
  Unavailable = 503,
};

// A request that is refused, and has changed nothing.
struct Rejection : xa::Problem {
  Rejection(HttpStatus code, const std::string& complaint, std::string hint = {})
      : Problem(complaint, "", std::move(hint)), status(code) {}

  HttpStatus status;
};

// It lives for as long as the caller waits.
class Exchange {
 public:
  virtual ~Exchange() = default;

  // Only the first answer counts. Neither of these calls back into the gateway.
  virtual void answer(HttpStatus status, const std::string& json) = 0;
  void reject(const Rejection& rejection);
};

struct ApiCall {
  const Admission& admission;
  std::string_view path;
  std::string_view body;
  std::weak_ptr<Exchange> exchange;
};

}  // namespace tmd::daemon
