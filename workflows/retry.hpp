// workflows/retry.hpp: when to try again, and when to park the work for an operator instead.
#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <string_view>

#include "xa/ids.hpp"
#include "xa/time.hpp"

namespace tmd::workflows {

struct RetryPolicy {
  int attempts = 20;
  xa::Duration first_pause{100};
  xa::Duration longest_pause = std::chrono::minutes(1);

  bool parks(int failures) const { return failures >= attempts; }

  // The pause after so many failures. It doubles, and is up to a quarter shorter by `name`, so that
  // work that failed together does not come back together. `asked` can lengthen it.
  xa::Duration pause(int failures, std::string_view name, xa::Duration asked = {}) const {
    const xa::Duration full = xa::backoff(std::max(failures, 1) - 1, first_pause, longest_pause);
    const auto share =
        static_cast<int>(xa::stable_hash(std::to_string(failures) + std::string(name)) % 251);
    return std::max(full - full * share / 1000, std::min(asked, longest_pause));
  }

  friend bool operator==(const RetryPolicy&, const RetryPolicy&) = default;
};

}  // namespace tmd::workflows
