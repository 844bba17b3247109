#include "workflows/outbox/breaker.hpp"

namespace tmd::outbox {
namespace {

// Short, since a sound message may be waiting behind many bad ones.
constexpr xa::Duration kLongestProbePause{1000};

constexpr int kFirstServerError = 500;

}  // namespace

void Breaker::succeeded() {
  ++successes_;
  unreachable_ = false;
  suspects_.clear();
  probes_ = 0;
}

void Breaker::unreachable(xa::Time now) {
  unreachable_ = true;
  pause(now, {});
}

bool Breaker::failed(const std::string& lane, History& history, const workflows::Attempt& attempt,
                     xa::Time now) {
  using Result = workflows::Attempt::Result;
  const bool singled_out = history.failures > 0 && history.successes_seen != successes_;
  history = {history.failures + 1, successes_};
  unreachable_ = false;
  if (attempt.result == Result::Refused) return true;

  if (!singled_out && !open()) suspects_.insert(lane);
  if (open()) pause(now, attempt.retry_after);
  if (attempt.result != Result::Busy) return singled_out || !open();

  // A rate limit or a full queue lets some through and not others, for as long as the load lasts.
  return singled_out && attempt.status >= kFirstServerError && attempt.retry_after.count() == 0;
}

void Breaker::probed(xa::Time now) {
  ++probes_;
  pause(now, {});
}

void Breaker::pause(xa::Time now, xa::Duration asked) {
  const xa::Duration own = xa::backoff(probes_, retry_.first_pause, retry_.longest_pause);
  next_probe_ =
      now + std::max(std::min(own, kLongestProbePause), std::min(asked, retry_.longest_pause));
}

}  // namespace tmd::outbox
