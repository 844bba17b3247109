// tmd/lane.hpp: a thread that owns one blocking device, the log or a database connection, so that
// the event loop never waits for either.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "recovery/runtime.hpp"

namespace tmd::daemon {

template <class Device>
class Lane {
 public:
  // Called on the lane's thread.
  using Deliver = std::function<void(recovery::Continuation)>;

  Lane(std::unique_ptr<Device> device, Deliver deliver)
      : device_(std::move(device)),
        deliver_(std::move(deliver)),
        thread_([this](const std::stop_token& stop) { work(stop); }) {}

  void push(recovery::Job<Device> job) {
    {
      const std::scoped_lock lock(mutex_);
      jobs_.push_back(std::move(job));
    }
    arrived_.notify_one();
  }

 private:
  void work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (arrived_.wait(lock, stop, [this] { return !jobs_.empty(); }) && !stop.stop_requested()) {
      const recovery::Job<Device> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      deliver_(job(*device_));
      lock.lock();
    }
  }

  std::unique_ptr<Device> device_;
  Deliver deliver_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<recovery::Job<Device>> jobs_;
  std::jthread thread_;  // last: it is joined, after its current job, before the rest goes
};

}  // namespace tmd::daemon
