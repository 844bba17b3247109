// tmd/statistics.hpp: what the daemon counts over its whole life, for the metrics.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace tmd::daemon {

// Usable from any thread.
class Histogram {
 public:
  using Seconds = std::chrono::duration<double>;

  static constexpr std::array kBounds{0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05,
                                      0.1,     0.25,   0.5,   1.0,    2.5,   5.0,  10.0};

  void observe(Seconds time) {
    ++counts_[std::ranges::lower_bound(kBounds, time.count()) - kBounds.begin()];
    sum_ += time.count();
  }

  // Above the bound before, and up to this one. One more bucket takes the rest.
  std::uint64_t count(std::size_t bucket) const { return counts_[bucket]; }
  double sum() const { return sum_; }

 private:
  std::array<std::atomic<std::uint64_t>, kBounds.size() + 1> counts_{};
  std::atomic<double> sum_ = 0;
};

// Why the daemon refused or ended a connection.
enum class Drop { Access, Limit, Timeout, Tls, Protocol };
inline constexpr std::array kDropNames{"access", "limit", "timeout", "tls", "protocol"};

struct Statistics {
  Histogram commits;
  Histogram log_writes;
  std::array<std::uint64_t, kDropNames.size()> drops{};
  std::uint64_t reloads_done = 0;
  std::uint64_t reloads_refused = 0;
  bool last_reload_done = true;
};

}  // namespace tmd::daemon
