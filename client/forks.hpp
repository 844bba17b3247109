// client/forks.hpp: what makes the library safe across fork(), at any moment and from any thread.
//
// Invariant: a child inherits no lock that is held, and no open socket to the daemon. With a copy
// of its parent's socket it would hide the parent's death, and so keep the parent's rows locked.
//
// Tested by tests/database/service/fork_test.cpp.
#pragma once

#include <cstdint>
#include <memory>

#include "transport/stream.hpp"

namespace tmd::client {

// While one exists, a fork() in another thread waits. Have one around whatever takes a lock, ours
// or a library's, and never while waiting for a peer or running the application's code. They nest.
class NoFork {
 public:
  NoFork();
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;
  ~NoFork();
};

// The same for the resolver, which takes locks and may wait for seconds. A fork() that waits for it
// holds up no other work. Never make one under a NoFork.
class NoForkDuringLookup {
 public:
  NoForkDuringLookup();
  NoForkDuringLookup(const NoForkDuringLookup&) = delete;
  NoForkDuringLookup& operator=(const NoForkDuringLookup&) = delete;
  ~NoForkDuringLookup();
};

// The process that made an object.
class Origin {
 public:
  Origin();

  // False in its children.
  bool is_here() const { return *this == Origin(); }

 private:
  bool operator==(const Origin&) const = default;

  std::uint64_t generation_;  // asking for the process id would be a system call each time
};

struct ClosePrivateStream {
  void operator()(transport::Stream* stream) const;
};

// A child finds it closed.
using PrivateStream = std::unique_ptr<transport::Stream, ClosePrivateStream>;

// Not connected yet. Null, with errno set, if there is no socket to be had.
PrivateStream open_private_stream(int family);

}  // namespace tmd::client
