#include "client/helpers.hpp"

#include <pthread.h>

#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

namespace tmd::client {
namespace {

constexpr std::chrono::seconds kLongestRest{10};

// A thread inherits its signal mask, and the application's signals are not for a helper.
class SignalsHeld {
 public:
  SignalsHeld() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;
  ~SignalsHeld() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

class Helpers {
 public:
  void take(Errand errand) {
    {
      const std::scoped_lock lock(mutex_);
      if (idle_ == errands_.size()) hire();
      errands_.push_back(std::move(errand));
    }
    arrived_.notify_one();
  }

 private:
  void hire() {
    const SignalsHeld held;
    std::thread([this] { serve(); }).detach();
    ++idle_;
  }

  void serve() {
    pthread_setname_np(pthread_self(), "tmd helper");
    std::unique_lock lock(mutex_);
    while (arrived_.wait_for(lock, kLongestRest, [this] { return !errands_.empty(); })) {
      Errand errand = std::move(errands_.front());
      errands_.pop_front();
      --idle_;
      lock.unlock();
      errand();
      lock.lock();
      ++idle_;
    }
    --idle_;
  }

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<Errand> errands_;
  std::size_t idle_ = 0;  // never less than the number of errands
};

// Never destroyed: a transaction may end while the program exits, and after fork() the old mutex
// may be held by a thread that the child does not have.
Helpers* helpers = nullptr;

void renew_helpers() { helpers = new Helpers; }

// At load time, because a fork() that is under way misses a handler that comes later.
[[maybe_unused]] const int kRenewal = pthread_atfork(nullptr, nullptr, renew_helpers);

}  // namespace

void hand_to_helper(Errand errand) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, renew_helpers);
  helpers->take(std::move(errand));
}

}  // namespace tmd::client
