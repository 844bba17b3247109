// tmd/clock.hpp: the daemon's clock. It starts at the wall clock and ignores later changes to it,
// so that deadlines hold and begin times stay above the log's horizon.
#pragma once

#include <algorithm>
#include <chrono>

#include "xa/time.hpp"

namespace tmd::daemon {

class Clock {
 public:
  using Steady = std::chrono::steady_clock;

  explicit Clock(xa::Time horizon)
      : started_(std::max(std::chrono::floor<xa::Duration>(std::chrono::system_clock::now()),
                          horizon + xa::Duration{1})) {}

  xa::Time started() const { return started_; }
  xa::Time now() const {
    return started_ + std::chrono::floor<xa::Duration>(Steady::now() - origin_);
  }
  Steady::time_point steady(xa::Time time) const {
    return origin_ + (std::max(time, started_) - started_);
  }

 private:
  xa::Time started_;
  Steady::time_point origin_ = Steady::now();
};

}  // namespace tmd::daemon
