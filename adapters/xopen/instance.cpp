#include "adapters/xopen/instance.hpp"

#include <pthread.h>
#include <unistd.h>

#include <map>

#include "xa/resource.hpp"

namespace tmd::xopen {
namespace {

// XA wants one rmid for each resource manager, the same on all threads.
struct Registry {
  struct Library {
    std::mutex turn;  // for xa_open() and xa_close(), which some do not guard themselves
    std::map<std::string, int> rmids;
  };

  std::mutex mutex;
  std::map<const xa_switch_t*, Library> libraries;
};

// A child of fork() gets a new registry and new numbers, because under the old ones a library would
// find its parent's connections. Never destroyed: a Switch may outlive every other static object.
Registry* registry = nullptr;
std::atomic<int> last_rmid = 0;
std::atomic<int> last_serial = 0;

void renew_registry() { registry = new Registry; }

}  // namespace

struct Instance::Seat {
  std::mutex& turn;
  int rmid;
};

Instance::Seat Instance::seat_for(const xa_switch_t& table, const std::string& open) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    renew_registry();
    pthread_atfork(nullptr, nullptr, renew_registry);
  });
  const std::scoped_lock lock(registry->mutex);
  Registry::Library& library = registry->libraries[&table];
  int& rmid = library.rmids[open];
  if (rmid == 0) rmid = ++last_rmid;
  return {library.turn, rmid};
}

Instance::Instance(const xa_switch_t& table, const std::string& open, const std::string& close)
    : Instance(seat_for(table, open), table, open, close) {}

Instance::Instance(const Seat& seat, const xa_switch_t& table, const std::string& open,
                   const std::string& close)
    : manager_(table, open, close, seat.rmid),
      turn_(seat.turn),
      serial_(++last_serial),
      thread_(::gettid()) {
  const std::scoped_lock lock(turn_);
  const int code = manager_.open();
  if (code != XA_OK) throw xa::ResourceError(describe(Verb::Open, code));
}

bool Instance::is_here() const { return thread_ == ::gettid(); }

Participant::State Instance::state() const {
  if (broken_ || !is_here()) return Participant::State::Broken;
  return associated_ ? Participant::State::InTransaction : Participant::State::Idle;
}

void Instance::close() {
  spoil();
  if (!callable()) return;
  if (const std::optional<XID> xid = associated_) {
    call(Verb::End, *xid, TMFAIL);
    call(Verb::Rollback, *xid, TMNOFLAGS);
  }
  open_ = false;
  const std::scoped_lock lock(turn_);
  manager_.close();
}

int Instance::call(Verb verb, const XID& xid, long flags) {
  const int code = last_code_ = manager_.call(verb, xid, flags);
  if (code == XAER_RMFAIL) spoil();
  if (verb == Verb::Start && code == XA_OK) associated_ = xid;
  if (verb == Verb::End && (code == XA_OK || code == XAER_NOTA || is_rollback(code))) {
    associated_.reset();
  }
  return code;
}

int Instance::recover(std::span<XID, kPageSize> page, long flags) {
  return manager_.recover(page, flags);
}

}  // namespace tmd::xopen
