// client/c/tx/tx.cpp: the states and return codes of X/Open TX.
//
//   S0  closed             --tx_open-->   S1
//   S1  open, unchained    --tx_begin-->  S3  --tx_commit, tx_rollback-->  S1
//   S2  open, chained      --tx_begin-->  S4  --tx_commit, tx_rollback-->  S4, or S2 with NO_BEGIN
//
// Invariant: a call that is out of place returns TX_PROTOCOL_ERROR, and changes nothing.
//
// Tested by tests/database/xopen/tx_test.cpp.
#include <tmd/xopen/tx.h>

#include <fmt/format.h>

#include <cstdlib>

#include "adapters/xopen/xid.hpp"
#include "client/c/border.hpp"
#include "client/c/per_thread.hpp"
#include "client/c/tx/thread_of_control.hpp"
#include "xa/messages.hpp"
#include "xa/problem.hpp"

using namespace tmd;
using namespace tmd::c;

namespace {

using Current = PerThread<ThreadOfControl>;

constexpr const char* kNotOpen = "tx_open() has not been called on this thread";
constexpr const char* kIsInTransaction = "the thread is in a transaction";
constexpr const char* kNoTransaction = "the thread is in no transaction";

// Null in S0, where a child of fork() begins.
ThreadOfControl* opened() {
  ThreadOfControl* thread = Current::get();
  return thread && !thread->inherited() ? thread : nullptr;
}

int refuse(int code, const char* call, const char* reason) {
  guarded([&] {
    throw UsageError(Misuse::InvalidArgument,
                     {.summary = fmt::format("{} failed", call), .detail = reason});
  });
  return code;
}

Profile configured_profile() try {
  const char* file = ::secure_getenv("TMD_TX_CONFIG");
  if (file && *file != '\0') return load_profile(file);
  throw xa::Problem("TMD_TX_CONFIG is not set", "", "Set it to the file that lists the resources.");
} catch (const xa::Problem& problem) {
  throw UsageError(Misuse::InvalidArgument,
                   {.summary = problem.what(), .detail = problem.detail(), .hint = problem.hint()});
}

int begin_on(ThreadOfControl& thread) {
  switch (guarded([&] { thread.begin(); })) {
    case TMD_OK: return TX_OK;
    case TMD_UNAVAILABLE:
    case TMD_ROLLED_BACK: return TX_ERROR;
    default: return tmd_last_error()->misuse == TMD_OPEN_TRANSACTION ? TX_OUTSIDE : TX_FAIL;
  }
}

int code_of_damage(const ThreadOfControl& thread) {
  for (const char* const* resource = tmd_last_error()->damaged; *resource; ++resource) {
    if (!thread.in_doubt(*resource)) return TX_MIXED;
  }
  return TX_HAZARD;
}

int code_of_ending(const ThreadOfControl& thread, tmd_status status) {
  switch (status) {
    case TMD_OK: return TX_OK;
    case TMD_ROLLED_BACK: return TX_ROLLBACK;
    case TMD_OUTCOME_UNKNOWN: return TX_HAZARD;
    case TMD_HEURISTIC_MIXED: return code_of_damage(thread);
    default: return TX_FAIL;
  }
}

// If the ending and the next beginning both fail, the last error is the ending's: it has the id.
int end_transaction(const char* call, void (ThreadOfControl::*end)()) {
  ThreadOfControl* thread = opened();
  if (!thread) return refuse(TX_PROTOCOL_ERROR, call, kNotOpen);
  if (!thread->in_transaction()) return refuse(TX_PROTOCOL_ERROR, call, kNoTransaction);

  const int code = code_of_ending(*thread, guarded([&] { (thread->*end)(); }));
  if (code == TX_FAIL || thread->control == TX_UNCHAINED) return code;
  const std::exception_ptr ending = code == TX_OK ? nullptr : last_exception();
  if (begin_on(*thread) == TX_OK) return code;
  if (ending) guarded([&] { std::rethrow_exception(ending); });
  return code + TX_NO_BEGIN;
}

}  // namespace

int tx_open() {
  if (opened()) return TX_OK;
  const tmd_status status =
      guarded([] { Current::set(std::make_unique<ThreadOfControl>(configured_profile())); });
  if (status == TMD_OK) return TX_OK;
  return status == TMD_UNAVAILABLE ? TX_ERROR : TX_FAIL;
}

int tx_close() {
  const ThreadOfControl* thread = opened();
  if (thread && thread->in_transaction()) {
    return refuse(TX_PROTOCOL_ERROR, "tx_close", kIsInTransaction);
  }
  return guarded([] { Current::set(nullptr); }) == TMD_OK ? TX_OK : TX_FAIL;
}

int tx_begin() {
  ThreadOfControl* thread = opened();
  if (!thread) return refuse(TX_PROTOCOL_ERROR, "tx_begin", kNotOpen);
  if (thread->in_transaction()) return refuse(TX_PROTOCOL_ERROR, "tx_begin", kIsInTransaction);
  return begin_on(*thread);
}

int tx_commit() { return end_transaction("tx_commit", &ThreadOfControl::commit); }

int tx_rollback() { return end_transaction("tx_rollback", &ThreadOfControl::rollback); }

int tx_info(TXINFO* info) {
  const ThreadOfControl* thread = opened();
  if (!thread) return refuse(TX_PROTOCOL_ERROR, "tx_info", kNotOpen);
  if (info) {
    *info = {{.formatID = -1}, TX_COMMIT_COMPLETED, thread->control, thread->timeout, TX_ACTIVE};
    if (thread->in_transaction()) {
      info->xid = xopen::make_xid(thread->id(), ".");
      info->transaction_state = thread->state();
    }
  }
  return thread->in_transaction() ? 1 : 0;
}

// The second phase runs on the application's own connections, which it may use as soon as
// tx_commit() returns.
int tx_set_commit_return(COMMIT_RETURN when_return) {
  constexpr const char* kCall = "tx_set_commit_return";
  if (!opened()) return refuse(TX_PROTOCOL_ERROR, kCall, kNotOpen);
  if (when_return == TX_COMMIT_COMPLETED) return TX_OK;
  if (when_return == TX_COMMIT_DECISION_LOGGED) return TX_NOT_SUPPORTED;
  return refuse(TX_EINVAL, kCall, "the value is no COMMIT_RETURN");
}

int tx_set_transaction_control(TRANSACTION_CONTROL control) {
  constexpr const char* kCall = "tx_set_transaction_control";
  ThreadOfControl* thread = opened();
  if (!thread) return refuse(TX_PROTOCOL_ERROR, kCall, kNotOpen);
  if (control != TX_UNCHAINED && control != TX_CHAINED) {
    return refuse(TX_EINVAL, kCall, "the value is no TRANSACTION_CONTROL");
  }
  thread->control = control;
  return TX_OK;
}

int tx_set_transaction_timeout(TRANSACTION_TIMEOUT timeout) {
  constexpr const char* kCall = "tx_set_transaction_timeout";
  ThreadOfControl* thread = opened();
  if (!thread) return refuse(TX_PROTOCOL_ERROR, kCall, kNotOpen);
  if (timeout < 0 || timeout > std::chrono::floor<std::chrono::seconds>(xa::kMaxTimeout).count()) {
    return refuse(TX_EINVAL, kCall, "the timeout is negative, or more than a day");
  }
  thread->timeout = timeout;
  return TX_OK;
}

const char* tmd_tx_id() {
  const ThreadOfControl* thread = opened();
  return thread && thread->in_transaction() ? thread->id().c_str() : nullptr;
}

const char* tmd_tx_token() {
  const char* token = nullptr;
  if (tmd_tx_id()) guarded([&] { token = opened()->token().c_str(); });
  return token;
}

void* tmd_private_connection(const tmd_driver* driver, const char* resource) {
  const ThreadOfControl* thread = opened();
  return thread ? thread->connection(driver, resource) : nullptr;
}
