#include "tmd/loop.hpp"

#include <csignal>
#include <cstdint>
#include <utility>  // Boost 1.74 uses std::exchange without it

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

namespace tmd::daemon {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;
using Descriptor = asio::posix::stream_descriptor;

struct Loop::State {
  void await_signal() {
    signals.async_wait([this](ErrorCode cancelled, int number) {
      if (cancelled) return;
      await_signal();
      signalled(number);
    });
  }

  std::function<void(int)> signalled;
  asio::io_context io{1};
  asio::signal_set signals{io, SIGTERM, SIGINT, SIGHUP};
};

Loop::Loop(std::function<void(int)> signalled) : state_(std::make_unique<State>()) {
  state_->signalled = std::move(signalled);
  state_->await_signal();
}

Loop::~Loop() = default;

void Loop::run() { state_->io.run(); }
void Loop::stop() { state_->io.stop(); }
void Loop::post(Callback callback) { asio::post(state_->io, std::move(callback)); }
asio::io_context& Loop::io() { return state_->io; }

struct Timer::State {
  explicit State(asio::io_context& io) : timer(io) {}

  asio::steady_timer timer;
  std::uint64_t setting = 0;  // Asio cannot cancel a wait that is over and not yet reported
};

Timer::Timer(Loop& loop) : state_(std::make_shared<State>(loop.io())) {}

void Timer::at(Steady::time_point time, Callback callback) {
  state_->timer.expires_at(time);
  state_->timer.async_wait([weak = std::weak_ptr(state_), setting = ++state_->setting,
                            callback = std::move(callback)](ErrorCode) {
    if (!weak.expired() && weak.lock()->setting == setting) callback();
  });
}

void Timer::after(Steady::duration pause, Callback callback) {
  at(Steady::now() + pause, std::move(callback));
}

struct Watch::State : std::enable_shared_from_this<State> {
  State(asio::io_context& io, int number) : descriptor(io, number) {}
  ~State() { descriptor.release(); }

  void await(Descriptor::wait_type event, Callback callback) {
    descriptor.async_wait(event,
                          [weak = weak_from_this(), callback = std::move(callback)](ErrorCode) {
                            if (!weak.expired()) callback();
                          });
  }

  Descriptor descriptor;
};

Watch::Watch(Loop& loop, int descriptor) : state_(std::make_shared<State>(loop.io(), descriptor)) {}

void Watch::when_readable(Callback callback) {
  state_->await(Descriptor::wait_read, std::move(callback));
}

void Watch::when_writable(Callback callback) {
  state_->await(Descriptor::wait_write, std::move(callback));
}

}  // namespace tmd::daemon
