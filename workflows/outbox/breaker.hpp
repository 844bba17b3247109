// workflows/outbox/breaker.hpp: tells a destination that is down from a message that keeps failing.
//
// A destination is down if it cannot be reached, or if kOutageKeys different keys have failed since
// its last success. It then gets a few messages a second, and their failures do not count.
//
// Invariant: however long an outage lasts, it parks the messages of fewer than kOutageKeys keys,
// beside those that had one attempt left. Only a refusal always counts.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "workflows/attempt.hpp"
#include "workflows/retry.hpp"

namespace tmd::outbox {

inline constexpr std::size_t kOutageKeys = 10;

class Breaker {
 public:
  // Of one message.
  struct History {
    int failures = 0;
    std::uint64_t successes_seen = 0;
  };

  explicit Breaker(workflows::RetryPolicy retry) : retry_(retry) {}

  void succeeded();
  void unreachable(xa::Time now);

  // Whether the failure counts against the message.
  bool failed(const std::string& lane, History& history, const workflows::Attempt& attempt,
              xa::Time now);

  bool open() const { return unreachable_ || suspects_.size() >= kOutageKeys; }

  // While it is open, up to kOutageKeys messages may go from then on.
  xa::Time next_probe() const { return next_probe_; }
  void probed(xa::Time now);

 private:
  void pause(xa::Time now, xa::Duration asked);

  workflows::RetryPolicy retry_;
  bool unreachable_ = false;
  std::set<std::string> suspects_;
  std::uint64_t successes_ = 0;
  int probes_ = 0;
  xa::Time next_probe_;
};

}  // namespace tmd::outbox
