#include "tmd/systemd.hpp"

#include <systemd/sd-daemon.h>

#include <algorithm>
#include <numeric>
#include <string>

namespace tmd::daemon {
namespace {

using std::chrono::microseconds;

constexpr int kFeedsPerPeriod = 3;

}  // namespace

void notify_ready() { sd_notify(0, "READY=1"); }

// Type=notify-reload needs the time, on the clock that Steady reads.
void notify_reloading() {
  const auto now = std::chrono::floor<microseconds>(Steady::now().time_since_epoch());
  sd_notify(0, ("RELOADING=1\nMONOTONIC_USEC=" + std::to_string(now.count())).c_str());
}

void notify_stopping() { sd_notify(0, "STOPPING=1"); }

std::vector<int> inherited_sockets() {
  std::vector<int> sockets(std::max(sd_listen_fds(1), 0));
  std::iota(sockets.begin(), sockets.end(), SD_LISTEN_FDS_START);
  return sockets;
}

Watchdog::Watchdog(Loop& loop) : timer_(loop) {
  std::uint64_t period = 0;
  if (sd_watchdog_enabled(0, &period) > 0) feed(microseconds(period / kFeedsPerPeriod));
}

void Watchdog::feed(Steady::duration interval) {
  sd_notify(0, "WATCHDOG=1");
  timer_.after(interval, [this, interval] { feed(interval); });
}

}  // namespace tmd::daemon
