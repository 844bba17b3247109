// tests/simulation/stage.hpp: what all parts of one run share: time, chance, and the trace.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <initializer_list>
#include <iterator>
#include <stdexcept>
#include <utility>
#include <vector>

#include "tests/simulation/scheduler.hpp"
#include "tests/simulation/situations.hpp"

namespace tmd::simulation {

// A promise was broken.
class Violation : public std::runtime_error {
 public:
  template <class... Args>
  explicit Violation(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// Mishaps that befall one message or statement. Each run has its own rate for each.
enum class Glitch { Delay, LostReply, Refusal, LogFailure, SlowTeardown, kCount };

class Stage : public Scheduler {
 public:
  Stage(std::uint64_t seed, bool tracing, Tally& tally)
      : state_(seed), tracing_(tracing), tally_(tally) {}

  // SplitMix64. The standard distributions differ between libraries, and a seed must not.
  std::uint64_t random() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  int below(int limit) { return static_cast<int>(random() % limit); }
  bool chance(int percent) { return below(100) < percent; }
  Duration up_to(Duration limit) { return Duration(random() % (limit.count() + 1)); }

  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[random() % values.size()];
  }

  template <class Range>
  auto& any_of(Range& range) {
    return range[random() % std::size(range)];
  }

  void set_rate(Glitch glitch, int percent) { rates_.at(static_cast<int>(glitch)) = percent; }
  bool befalls(Glitch glitch) { return !calm_ && chance(rates_.at(static_cast<int>(glitch))); }

  // On the scale of any one of the protocol's waits.
  Duration a_while() { return up_to(one_of({5ms, 5ms, 30ms, 30ms, 300ms, 1500ms, 7000ms})); }
  Duration latency() { return befalls(Glitch::Delay) ? a_while() : one_of({0ms, 0ms, 1ms, 2ms}); }

  // From now on, no new fault happens.
  void calm_down() { calm_ = true; }
  bool calm() const { return calm_; }

  // Marks a step of the protocol. Faults strike around these, not in the long gaps between.
  void moment() {
    end_lull();
    if (!calm_) on_moment();
  }
  std::function<void()> on_moment;

  // While nothing happens, timers and scans grow ever slower, so that waiting is cheap.
  Duration lull() const { return std::min(now() - lull_began_, 4000ms); }
  void end_lull() {
    lull_began_ = now();
    for (Thread* thread : std::exchange(dozing_, {})) thread->wake();
  }
  void doze(Thread& thread) {
    if (lull() < 4ms) return;
    dozing_.push_back(&thread);
    thread.wait(now() + lull());
  }

  void saw(Situation situation, std::string_view who) {
    ++tally_[situation.index];
    trace(who, "* {}", kSituations[situation.index]);
  }

  bool tracing() const { return tracing_; }

  template <class... Args>
  void trace(std::string_view who, fmt::format_string<Args...> format, Args&&... args) const {
    if (!tracing_) return;
    fmt::print("{:6} ms  {:12} {}\n", (now() - kStart).count(), who,
               fmt::format(format, std::forward<Args>(args)...));
  }

  const Host outside;  // never pauses or dies

 private:
  std::uint64_t state_;
  bool tracing_;
  Tally& tally_;
  std::array<int, static_cast<int>(Glitch::kCount)> rates_{};
  bool calm_ = false;
  Time lull_began_ = kStart;
  std::vector<Thread*> dozing_;
};

}  // namespace tmd::simulation
