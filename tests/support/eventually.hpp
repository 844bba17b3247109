// tests/support/eventually.hpp: waits for a condition instead of sleeping.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>

namespace tmd::test {

// Far more than any step needs, even on a busy machine. Only a failing test waits this long.
inline constexpr std::chrono::milliseconds kPatience = std::chrono::seconds(60);

// Whether the condition came true in time.
[[nodiscard]] inline bool eventually(const std::function<bool()>& condition,
                                     std::chrono::milliseconds patience = kPatience) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (auto pause = 1ms; !condition(); pause = std::min(2 * pause, 20ms)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace tmd::test
