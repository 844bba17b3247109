// tmd/loop.hpp: the event loop. It keeps Asio, which is slow to compile, out of the other files.
//
// Invariant: a Timer or Watch never calls back once it is destroyed, and may be destroyed by its
// own callback.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace boost::asio {
class io_context;
}

namespace tmd::daemon {

using Steady = std::chrono::steady_clock;
using Callback = std::function<void()>;

class Loop {
 public:
  // From now on, SIGTERM, SIGINT and SIGHUP wait for run(), which passes them to `signalled`.
  explicit Loop(std::function<void(int)> signalled);
  ~Loop();

  void run();
  void stop();

  // From any thread.
  void post(Callback callback);

  boost::asio::io_context& io();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

class Timer {
 public:
  explicit Timer(Loop& loop);

  // Each replaces what was set before.
  void at(Steady::time_point time, Callback callback);
  void after(Steady::duration pause, Callback callback);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Waits on a descriptor that outlives it. It reads nothing, so input is always either still in the
// kernel or already acted on.
class Watch {
 public:
  Watch(Loop& loop, int descriptor);

  void when_readable(Callback callback);
  void when_writable(Callback callback);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tmd::daemon
