#include "adapters/xopen/instance.hpp"

#include <pthread.h>
#include <unistd.h>

#include <map>
#include <utility>

#include "xa/problem.hpp"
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
  std::map<std::pair<pid_t, int>, std::shared_ptr<Instance>> open;  // by thread and rmid
};

// A child of fork() gets a new registry and new numbers, because under the old ones a library would
// find its parent's connections. Never destroyed: a Switch may outlive every other static object.
Registry* registry = nullptr;
std::atomic<int> last_rmid = 0;
std::atomic<int> last_serial = 0;

void renew_registry() { registry = new Registry; }

}  // namespace

// To XA a thread's second xa_open() does nothing, and then one xa_close() would close both.
std::shared_ptr<Instance> Instance::open(const xa_switch_t& table, const std::string& open_string,
                                         const std::string& close_string) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    renew_registry();
    pthread_atfork(nullptr, nullptr, renew_registry);
  });
  std::unique_lock lock(registry->mutex);
  Registry::Library& library = registry->libraries[&table];
  int& rmid = library.rmids[open_string];
  if (rmid == 0) rmid = ++last_rmid;
  const auto found = registry->open.find({::gettid(), rmid});
  const std::shared_ptr<Instance> earlier = found == registry->open.end() ? nullptr : found->second;
  lock.unlock();

  if (earlier && !earlier->broken_) throw xa::Problem("this thread has it open already");
  if (earlier) earlier->close();
  auto instance = std::make_shared<Instance>(LocalManager(table, open_string, close_string, rmid),
                                             library.turn);
  lock.lock();
  return registry->open[{::gettid(), rmid}] = instance;
}

Instance::Instance(LocalManager manager, std::mutex& turn)
    : manager_(std::move(manager)), turn_(turn), serial_(++last_serial), thread_(::gettid()) {
  const std::scoped_lock lock(turn_);
  const int code = manager_.open();
  if (code == XAER_INVAL) throw xa::Problem(describe(Verb::Open, code));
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
  {
    const std::scoped_lock lock(turn_);
    manager_.close();
  }
  const std::scoped_lock lock(registry->mutex);
  registry->open.erase({thread_, rmid()});
}

int Instance::call(Verb verb, const XID& xid, long flags) {
  const int code = last_code_ = manager_.call(verb, xid, flags);
  // At a start, the other two can also mean that its session is gone.
  if (code == XAER_RMFAIL || (verb == Verb::Start && (code == XAER_RMERR || code == XAER_PROTO))) {
    spoil();
  }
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
