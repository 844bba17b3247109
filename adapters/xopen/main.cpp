// adapters/xopen/main.cpp: tmd-switch, the process in which the daemon and tmctl run a switch. So a
// switch that crashes, exits or hangs takes nothing else with it.
//
// Invariant: it closes the resource manager and ends when its parent hangs up or dies, and for no
// other reason. To some resource managers an exit without xa_close() is a crash.
#include <fcntl.h>
#include <poll.h>

#include <csignal>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "adapters/xopen/daemon/packets.hpp"
#include "xa/problem.hpp"

namespace tmd::xopen {
namespace {

constexpr int kRmid = 1;
constexpr std::chrono::seconds kTimeToClose{10};

// For a switch that hangs when there is no parent left to kill it.
void outlive_the_parent_briefly() {
  pollfd hangup{kHostSocket, POLLRDHUP, 0};
  TEMP_FAILURE_RETRY(::poll(&hangup, 1, -1));
  std::this_thread::sleep_for(kTimeToClose);
  std::_Exit(1);
}

void serve(Manager& manager) {
  for (Call call; receive_packet(kHostSocket, call);) {
    Return answer;
    answer.code = call.verb == Verb::Recover ? manager.recover(answer.page, call.flags)
                                             : manager.call(call.verb, call.xid, call.flags);
    send_packet(kHostSocket, answer);
  }
}

int host(const Opening& opening) try {
  LocalManager manager(load_switch(opening.library.str(), opening.symbol.str()), opening.open.str(),
                       opening.close.str(), kRmid);
  const int code = manager.open();
  if (code != XA_OK) throw xa::Problem(describe(Verb::Open, code));
  send_packet(kHostSocket, Greeting{.name = manager.name()});
  serve(manager);
  manager.close();
  return 0;
} catch (const xa::Problem& problem) {
  send_packet(kHostSocket, Greeting{.failure = std::string(problem.what())});
  return 1;
}

}  // namespace
}  // namespace tmd::xopen

int main() {
  using namespace tmd::xopen;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) std::signal(signal, SIG_IGN);
  Opening opening;
  if (!receive_packet(kHostSocket, opening) || opening.version != kPacketVersion) {
    std::cerr << "tmd-switch is started by the tmd and tmctl that it was built with.\n";
    return 2;
  }
  ::fcntl(kHostSocket, F_SETFD, FD_CLOEXEC);
  std::thread(outlive_the_parent_briefly).detach();
  return host(opening);
}
