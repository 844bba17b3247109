// tests/support/service.cpp: starts and stops a server process.
#include "tests/support/service.hpp"

#include <csignal>
#include <stdexcept>

namespace tmd::test {

void Service::start() {
  if (running()) return;
  earlier_log_ = log();
  crashed_earlier_ = crashed();
  process_ = std::make_unique<Process>(prepare_launch());
  if (!eventually([this] { return !running() || ready(); }, patience_) || !running()) {
    throw std::runtime_error("a server did not start; it wrote:\n" + process_->err());
  }
}

int Service::stop() {
  if (paused()) resume();
  process_->signal(stop_signal_);
  return process_->wait();
}

bool Service::crashed() const {
  if (crashed_earlier_) return true;
  if (!process_ || running()) return false;
  const int signal = process_->wait() - kSignalled;
  return signal > 0 && signal != SIGKILL && signal != stop_signal_;
}

void Service::restart() {
  kill();
  start();
}

}  // namespace tmd::test
