// tests/chaos/dice.hpp: seeded choices. A seed fixes what each thread and client chooses; how their
// choices interleave is up to the machine.
#pragma once

#include <chrono>
#include <cstdint>
#include <random>

namespace tmd::test {

class Dice {
 public:
  explicit Dice(std::uint32_t seed) : engine_(seed) {}

  std::uint32_t seed() { return static_cast<std::uint32_t>(engine_()); }
  int between(int low, int high) { return std::uniform_int_distribution(low, high)(engine_); }
  bool percent(int chance) { return between(1, 100) <= chance; }

  std::chrono::milliseconds up_to(std::chrono::milliseconds longest) {
    return std::chrono::milliseconds(between(1, static_cast<int>(longest.count())));
  }

  template <class Range>
  auto& one_of(Range& range) {
    return range[between(0, static_cast<int>(range.size()) - 1)];
  }

 private:
  std::mt19937 engine_;
};

}  // namespace tmd::test
