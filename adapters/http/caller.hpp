// adapters/http/caller.hpp: makes HTTP(S) calls with libcurl, and keeps their connections.
//
// Invariant: it goes only to the URL that it is given. It follows no redirect, uses no proxy from
// the environment, and verifies each certificate and host name. No error shows the URL or a secret.
//
//   2xx                                  Done; the body is the output
//   400, 402, 409, 410, 412, 413, 422    Refused
//   429, 502, 503, 504                   Busy
//   any other status                     Failed
#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "workflows/attempt.hpp"
#include "workflows/http.hpp"

namespace tmd::http {

// A longer reply is cut off behind one byte more, so that a caller who needs all of it can tell.
inline constexpr std::size_t kMaxReplySize = 64 << 10;

workflows::Attempt::Result result_of(long status);

// Whether it starts with http:// or https://.
bool is_url(std::string_view text);

// Throws xa::Problem, also for a user or password in it.
void check_url(const std::string& url);

// Scheme, host and port, for people. A path or a query can be a secret.
std::string origin_of(const std::string& url);

// Leaves only ASCII letters, digits and "-._~" as they are.
std::string percent_encoded(const std::string& bytes);

// One thread uses it at a time.
class Caller {
 public:
  struct Answer {
    std::uint64_t ticket;
    workflows::Attempt attempt;
  };

  Caller();
  ~Caller();

  // One call, with no other under way. After a stop it is Unanswered, at once.
  workflows::Attempt call(workflows::HttpRequest request, const workflows::HttpOptions& options,
                          const std::stop_token& stop);

  // Many calls at once. They advance only inside collect(), which returns as soon as one has ended,
  // or `wait` is over, or there is a stop.
  void start(std::uint64_t ticket, workflows::HttpRequest request,
             const workflows::HttpOptions& options);
  std::vector<Answer> collect(xa::Duration wait, const std::stop_token& stop);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tmd::http
