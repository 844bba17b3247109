// tmd/systemd.hpp: the daemon's side of systemd's protocols. Without systemd, each does nothing.
#pragma once

#include <vector>

#include "tmd/loop.hpp"

namespace tmd::daemon {

void notify_ready();
void notify_reloading();
void notify_stopping();

// The listening sockets of socket activation.
std::vector<int> inherited_sockets();

// Gives signs of life from the event loop, so that they end if it hangs.
class Watchdog {
 public:
  explicit Watchdog(Loop& loop);

 private:
  void feed(Steady::duration interval);

  Timer timer_;
};

}  // namespace tmd::daemon
