// tests/simulation/scheduler.hpp: simulated time, and threads that block in it.
//
// Invariant: events run in the order of their times, and then of their making. So a run depends on
// nothing but its seed, and messages that are sent with rising times arrive in order.
#pragma once

#include <boost/context/fiber.hpp>
#include <cstdint>
#include <exception>
#include <functional>
#include <vector>

#include "xa/time.hpp"

namespace tmd::simulation {

using xa::Duration;
using xa::Time;
using namespace std::chrono_literals;

inline constexpr Time kStart{1'000'000s};

// A process. Its events wait while it is paused, and are dropped once it is dead.
struct Host {
  bool alive = true;
  Time paused_until;
};

class Scheduler {
 public:
  using Action = std::function<void()>;

  Time now() const { return now_; }
  void at(Time time, const Host& host, Action action);
  void after(Duration delay, const Host& host, Action action) {
    at(now_ + delay, host, std::move(action));
  }

  // Runs the next event. Returns false if there is none.
  bool step();

 private:
  struct Event {
    Time time;
    std::uint32_t action;
    const Host* host;

    bool operator<(const Event& other) const {
      return time != other.time ? time > other.time : action > other.action;
    }
  };

  Time now_ = kStart;
  std::vector<Event> heap_;
  std::vector<Action> actions_;
};

// Runs blocking code. What it throws comes out of Scheduler::step().
class Thread {
 public:
  Thread(Scheduler& scheduler, const Host& host) : scheduler_(scheduler), host_(host) {}
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;

  // From outside the thread.
  void start(std::function<void()> body);
  void wake() { resume_at(scheduler_.now()); }
  void kill() { self_ = {}; }
  bool running() const { return running_; }

  // From inside. wait() also returns when woken.
  void wait(Time until);
  void sleep(Duration duration);

  template <class Condition>
  bool wait_for(Condition holds, Time until) {
    while (!holds() && scheduler_.now() < until) wait(until);
    return holds();
  }

 private:
  void resume_at(Time time);

  Scheduler& scheduler_;
  const Host& host_;
  bool running_ = false;
  std::uint64_t turn_ = 0;  // a wake-up counts only in the turn that it was meant for
  std::exception_ptr thrown_;
  boost::context::fiber caller_;
  boost::context::fiber self_;
};

}  // namespace tmd::simulation
