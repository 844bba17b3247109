// client/c/per_thread.hpp: one object for each thread, which goes when its thread ends.
//
// Unlike a thread_local, it is still there in the atexit() handlers from which C programs clean up.
#pragma once

#include <pthread.h>

#include <memory>
#include <new>
#include <tuple>

namespace tmd::c {

template <class Value>
class PerThread {
 public:
  static Value* get() noexcept { return static_cast<Value*>(::pthread_getspecific(key())); }

  static void set(std::unique_ptr<Value> value) {
    Value* old = get();
    if (::pthread_setspecific(key(), value.get()) != 0) throw std::bad_alloc();
    std::ignore = value.release();
    delete old;
  }

 private:
  static pthread_key_t key() noexcept {
    ::pthread_once(&once_, [] {
      ::pthread_key_create(&key_, [](void* value) { delete static_cast<Value*>(value); });
    });
    return key_;
  }

  static inline pthread_once_t once_ = PTHREAD_ONCE_INIT;
  static inline pthread_key_t key_;
};

}  // namespace tmd::c
