// transport/socket_wait.hpp: waits for a socket, but not past a deadline.
#pragma once

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>

#include <poll.h>

namespace tmd::transport {

// `events` are poll()'s. False at the deadline; a socket that has failed counts as ready.
inline bool wait_for_socket(int socket, short events,
                            std::chrono::steady_clock::time_point deadline) {
  using std::chrono::milliseconds;
  for (pollfd watched{socket, events, 0};;) {
    const auto left = std::chrono::ceil<milliseconds>(deadline - std::chrono::steady_clock::now());
    const auto timeout = static_cast<int>(std::clamp<milliseconds::rep>(left.count(), 0, INT_MAX));
    const int ready = ::poll(&watched, 1, timeout);
    if (ready > 0 || (ready < 0 && errno != EINTR)) return true;
    if (ready == 0 && timeout < INT_MAX) return false;
  }
}

}  // namespace tmd::transport
