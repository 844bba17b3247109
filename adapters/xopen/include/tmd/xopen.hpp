// tmd/xopen.hpp: lets Transaction::enlist() take any resource manager that has an X/Open XA switch.
// Link tmd::xopen.
//
//   tmd::Switch queue({.library = "libmqmxa64_r.so", .symbol = "MQRMIXASwitch", .open = "..."});
//   tx.enlist("queue", &queue);
//   /* the resource manager's own API, on this thread */
#pragma once

#include <memory>
#include <string>

#include <tmd/connection.hpp>

struct xa_switch_t;

namespace tmd {

namespace xopen {
class Instance;
}

struct SwitchOptions {
  std::string library;  // as for dlopen()
  std::string symbol;
  const xa_switch_t* table = nullptr;  // in place of those two, if the program links the library

  // For xa_open() and xa_close(). No error shows them.
  std::string open;
  std::string close;
};

// A resource manager, opened for one thread. XA ties a branch to its thread, so that thread alone
// enlists it, does the work, commits and destroys it.
class Switch {
 public:
  // Throws UsageError, or Unavailable if the resource manager does not open. A thread has one for
  // each open string: this closes an earlier one that is Broken, and refuses beside any other.
  explicit Switch(const SwitchOptions& options);
  Switch(const Switch&) = delete;
  Switch& operator=(const Switch&) = delete;
  ~Switch();

  // After it is Broken, make a new one.
  Participant::State state() const;

  // The number under which the resource manager knows it.
  int rmid() const;

  // What the switch last returned.
  int last_code() const;

 private:
  friend struct Driver<Switch>;

  std::shared_ptr<xopen::Instance> instance_;
};

template <>
struct Driver<Switch> {
  static std::unique_ptr<Participant> borrow(Switch* handle);
};

}  // namespace tmd
