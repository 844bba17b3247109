// tests/chaos/levels.hpp: whether a series of readings has stopped growing.
#pragma once

#include <algorithm>
#include <vector>

namespace tmd::test {

// The medians of its two halves, which the spike of an outage does not move.
struct Levels {
  explicit Levels(const std::vector<double>& readings) {
    const auto middle = readings.begin() + std::ssize(readings) / 2;
    earlier = median({readings.begin(), middle});
    later = median({middle, readings.end()});
  }

  // Over the second half of a run, what has grown steadily from its start gains two fifths.
  bool grow(double noise) const { return later > 1.15 * earlier + noise; }

  double earlier = 0;
  double later = 0;

 private:
  static double median(std::vector<double> values) {
    std::ranges::sort(values);
    return values.at(values.size() / 2);
  }
};

}  // namespace tmd::test
