#include "client/forks.hpp"

#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <mutex>
#include <set>

namespace tmd::client {
namespace {

// Each NoFork reads, and fork() writes. Preferring the writer keeps busy threads from starving it.
constexpr pthread_rwlock_t kUnlocked = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t fork_lock = kUnlocked;
pthread_rwlock_t lookup_lock = kUnlocked;
thread_local int nesting = 0;

std::uint64_t forks_so_far = 0;  // in this process's ancestry

std::mutex streams_mutex;

// Never destroyed, because a Client may outlive every other static object.
std::set<transport::Stream*>& private_streams() {
  static auto* const streams = new std::set<transport::Stream*>;
  return *streams;
}

void before_fork() {
  ::pthread_rwlock_wrlock(&lookup_lock);
  ::pthread_rwlock_wrlock(&fork_lock);
}

void in_parent() {
  ::pthread_rwlock_unlock(&fork_lock);
  ::pthread_rwlock_unlock(&lookup_lock);
}

// The lock knows its writer by a thread id that the child does not have, so it is made anew.
void in_child() {
  fork_lock = lookup_lock = kUnlocked;
  ++forks_so_far;
  for (transport::Stream* stream : private_streams()) stream->close();
}

[[maybe_unused]] const int kForkHandlers = ::pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

NoFork::NoFork() {
  if (nesting++ == 0) ::pthread_rwlock_rdlock(&fork_lock);
}

NoFork::~NoFork() {
  if (--nesting == 0) ::pthread_rwlock_unlock(&fork_lock);
}

NoForkDuringLookup::NoForkDuringLookup() { ::pthread_rwlock_rdlock(&lookup_lock); }

NoForkDuringLookup::~NoForkDuringLookup() { ::pthread_rwlock_unlock(&lookup_lock); }

Origin::Origin() : generation_(forks_so_far) {}

void ClosePrivateStream::operator()(transport::Stream* stream) const {
  const NoFork no_fork;
  const std::scoped_lock lock(streams_mutex);
  private_streams().erase(stream);
  delete stream;
}

PrivateStream open_private_stream(int family) {
  const NoFork no_fork;
  const int socket = ::socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (socket < 0) return nullptr;
  PrivateStream stream(new transport::Stream(socket));
  const std::scoped_lock lock(streams_mutex);
  private_streams().insert(stream.get());
  return stream;
}

}  // namespace tmd::client
