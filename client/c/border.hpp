// client/c/border.hpp: what every function of the C API does on its way in and out.
//
// Invariant: no exception crosses into C, and no thread is cancelled in the middle of a commit.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tmd/tmd.h>
#include <tmd/errors.hpp>

namespace tmd::c {

// Makes the exception that is being handled this thread's last error.
tmd_status remember_exception() noexcept;
std::exception_ptr last_exception() noexcept;

// For a failure that is the last error already.
struct Reported {
  tmd_status status;
};

// The body of tmd_run() has failed for a reason of its own.
struct Abandoned : Error {
  Abandoned(tmd_status status, Text text) : Error(std::move(text)), status(status) {}

  tmd_status status;
};

class Uncancellable {
 public:
  Uncancellable() { ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  Uncancellable(const Uncancellable&) = delete;
  Uncancellable& operator=(const Uncancellable&) = delete;
  ~Uncancellable() { ::pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = 0;
};

template <class Work>
tmd_status guarded(Work work) noexcept {
  const Uncancellable uncancellable;
  try {
    work();
    return TMD_OK;
  } catch (const Reported& failure) {
    return failure.status;
  } catch (...) {
    return remember_exception();
  }
}

[[noreturn]] void refuse_argument(std::string_view name, std::string_view complaint);

template <class Value>
Value* required(Value* pointer, std::string_view name) {
  if (!pointer) refuse_argument(name, "is NULL");
  return pointer;
}

// Where a result goes. It is NULL until the call has succeeded.
template <class Value>
Value*& cleared(Value** result, std::string_view name) {
  return *required(result, name) = nullptr;
}

inline std::string or_empty(const char* text) { return text ? text : ""; }

// The caller's struct may be a newer one that uses none of its own fields. Each is still as in
// TMD_1; once one grows, its first size must stay acceptable.
template <class Options>
Options read_options(const Options* given) {
  constexpr std::size_t kLargest = 1024;
  if (!given) return {};
  if (given->size < sizeof(Options) || given->size > kLargest) {
    refuse_argument("size", "is not the size of its struct");
  }
  const std::span bytes(reinterpret_cast<const char*>(given), given->size);
  if (std::ranges::any_of(bytes.subspan(sizeof(Options)), [](char byte) { return byte != 0; })) {
    refuse_argument("an option", "needs a later version of the library");
  }
  return *given;
}

// Pointers to each, and then a null one.
std::vector<const char*> c_strings(std::span<const std::string> texts);

}  // namespace tmd::c
