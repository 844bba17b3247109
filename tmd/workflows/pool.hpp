// tmd/workflows/pool.hpp: threads that run blocking jobs, each on a device of its own, such as a
// connection. A thread starts only when a job finds all others busy, and one that has been idle for
// a while gives up its device.
//
// Jobs start in order, and end in any. Destroying the pool asks the devices to stop, waits for the
// jobs that are running, and drops the rest.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "recovery/runtime.hpp"

namespace tmd::workflows {

// Below the time after which the servers end an idle working connection.
inline constexpr std::chrono::seconds kLongestIdle{10};

template <class Device>
class Pool {
 public:
  // Both are called on the pool's threads. `Make` must not throw.
  using Make = std::function<std::unique_ptr<Device>(std::stop_token)>;
  using Deliver = std::function<void(recovery::Continuation)>;

  Pool(std::size_t most_threads, Make make, Deliver deliver)
      : most_threads_(most_threads), make_(std::move(make)), deliver_(std::move(deliver)) {}

  ~Pool() {
    stop_.request_stop();
    const std::scoped_lock lock(mutex_);
    for (Worker* worker : idle_) worker->woken.notify_one();
  }

  // From one thread.
  void push(recovery::Job<Device> job) {
    std::unique_lock lock(mutex_);
    jobs_.push_back(std::move(job));
    if (!idle_.empty()) {
      Worker& worker = *idle_.back();  // the last to have worked, so that spare ones stay idle
      idle_.pop_back();
      worker.idle = false;
      lock.unlock();
      worker.woken.notify_one();
    } else if (workers_.size() < most_threads_) {
      Worker& worker = workers_.emplace_back();
      worker.thread = std::jthread([this, &worker] { work(worker); });
    }
  }

 private:
  struct Worker {
    std::condition_variable woken;
    bool idle = false;
    std::jthread thread;
  };

  void work(Worker& worker) {
    std::unique_ptr<Device> device;
    while (const recovery::Job<Device> job = next_job(worker, device)) {
      if (!device) device = make_(stop_.get_token());
      deliver_(job(*device));
    }
  }

  // None after a stop.
  recovery::Job<Device> next_job(Worker& worker, std::unique_ptr<Device>& device) {
    const auto wanted = [&] { return !worker.idle || stop_.stop_requested(); };
    std::unique_lock lock(mutex_);
    while (jobs_.empty() && !stop_.stop_requested()) {
      worker.idle = true;
      idle_.push_back(&worker);
      if (worker.woken.wait_for(lock, kLongestIdle, wanted)) continue;
      lock.unlock();
      device.reset();
      lock.lock();
      worker.woken.wait(lock, wanted);
    }
    if (stop_.stop_requested()) return {};
    recovery::Job<Device> job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

  std::size_t most_threads_;
  Make make_;
  Deliver deliver_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::deque<recovery::Job<Device>> jobs_;
  std::vector<Worker*> idle_;
  std::list<Worker> workers_;  // last: they are joined before the rest goes
};

}  // namespace tmd::workflows
