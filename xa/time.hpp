// xa/time.hpp: time as the protocol sees it. It is always an input; nothing here reads a clock.
#pragma once

#include <algorithm>
#include <chrono>

namespace tmd::xa {

using Duration = std::chrono::milliseconds;

// The daemon's clock: the wall clock at its start, advancing steadily from there.
using Time = std::chrono::sys_time<Duration>;

inline constexpr Time kNever = Time::max();

// The pause before the next of a series of attempts: it doubles from `first` up to `cap`.
constexpr Duration backoff(int attempts, Duration first, Duration cap) {
  return std::min(first * (1 << std::min(attempts, 16)), cap);
}

}  // namespace tmd::xa
