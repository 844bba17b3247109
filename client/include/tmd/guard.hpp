// tmd/guard.hpp: makes a request take effect once, however often and in whatever order it comes.
//
//   tmd::Guard guard(pg);   // needs tmd/postgres.hpp or tmd/mysql.hpp, and no daemon
//   const tmd::Guarded call = guard.step(idempotency_key, [&] {
//     /* ordinary SQL on pg */
//     return R"({"charge": 17})";
//   });
//   respond(call.http_status(), call.result);
//
// The work and a row in the table tmd_guard are one local transaction.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include <tmd/connection.hpp>
#include <tmd/errors.hpp>

namespace tmd {

struct GuardOptions {
  std::string schema;  // of the table; by default, wherever the connection finds it

  // How long after its last call an id is remembered, at least. It must outlast the longest saga.
  std::chrono::seconds keep = std::chrono::days(30);

  Isolation isolation = Isolation::Default;
};

// Thrown by the work to say no for good, as for want of funds. What it has done is undone.
class Refusal : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Guarded {
  enum class Verdict {
    Ran,       // the work ran, and is committed
    Repeated,  // it had run before
    Needless,  // a compensation whose action never took effect, and now never will
    Refused,   // by the work, now or before, or because a compensation came first
  };

  Verdict verdict = Verdict::Ran;
  std::string result;  // what the action returned when it ran, or why the call is refused

  // What tmd takes for this verdict.
  int http_status() const { return verdict == Verdict::Refused ? 422 : 200; }
};

// Belongs to one thread at a time, like its connection, which must outlive it and be in no
// transaction at each call.
//
// A call passes on whatever else the work throws, after a rollback. It throws RolledBack if the
// database fails, OutcomeUnknown if it does so during the commit, and UsageError. After any of
// these it is safe to call again.
class Guard {
 public:
  using Work = std::function<std::string()>;  // must not end the transaction

  template <class Handle>
  explicit Guard(Handle* handle, GuardOptions options = {})
      : Guard([handle] { return handle ? Driver<Handle>::borrow(handle) : nullptr; },
              std::move(options)) {}

  // For any other driver: `borrow` gives its Connection for the length of one call.
  using Borrow = std::function<std::unique_ptr<Connection>()>;
  explicit Guard(Borrow borrow, GuardOptions options = {});

  // Creates the table if it is missing.
  void create_table() const;

  // For a saga's HTTP step. The Idempotency-Key header names the step, and says whether this is its
  // action, compensation or confirmation.
  Guarded step(std::string_view idempotency_key, const Work& work) const;

  // For anything else that has an id, of 1 to 255 bytes of UTF-8.
  Guarded once(std::string_view id, const Work& work) const;

  // Deletes the ids whose time is up, and returns how many. Call it now and then.
  std::size_t prune() const;

 private:
  friend class Inbox;

  Borrow borrow_;
  GuardOptions options_;
};

}  // namespace tmd
