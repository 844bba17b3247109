// client/helpers.hpp: the threads on which drivers that can only block wait for their servers, and
// prepared joiners for their outcome.
//
// All clients of a process share them. One starts when none is idle, and ends after a long rest. A
// child of fork() begins with none.
#pragma once

#include <future>

namespace tmd::client {

using Errand = std::packaged_task<void()>;

// Never waits for another errand. Throws std::system_error if no thread can be started.
void hand_to_helper(Errand errand);

}  // namespace tmd::client
