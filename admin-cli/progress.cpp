#include "admin-cli/progress.hpp"

#include <condition_variable>
#include <functional>
#include <iostream>
#include <mutex>

#include <fmt/format.h>
#include <unistd.h>

namespace tmd::cli {

Progress::Progress(std::string activity) : activity_(std::move(activity)) {
  if (::isatty(STDERR_FILENO) == 1) painter_ = std::jthread(std::bind_front(&Progress::show, this));
}

// The cursor stays at the start of the line, so that a server's notice overwrites it.
void Progress::show(const std::stop_token& stop) const {
  constexpr const char* kEraseLine = "\x1b[K";
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any alarm;
  int seconds = 0;
  while (
      !alarm.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
    const std::string count =
        total_ > 0 ? fmt::format(", {} of {}", done_.load(), total_.load()) : "";
    std::cerr << fmt::format("{}{}{} ({} s)\r", kEraseLine, activity_, count, ++seconds);
  }
  if (seconds > 0) std::cerr << kEraseLine;
}

}  // namespace tmd::cli
