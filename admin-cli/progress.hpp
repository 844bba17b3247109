// admin-cli/progress.hpp: a line on the terminal for work that takes longer than a second.
//
// Invariant: standard error gets nothing unless it is a terminal, and the line is gone afterwards.
#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>
#include <string>
#include <thread>

namespace tmd::cli {

class Progress {
 public:
  // For example "copying the log". It shows for as long as this lives.
  explicit Progress(std::string activity);

  void reach(std::uint64_t done, std::uint64_t total) {
    done_ = done;
    total_ = total;
  }

 private:
  void show(const std::stop_token& stop) const;

  std::string activity_;
  std::atomic<std::uint64_t> done_ = 0;
  std::atomic<std::uint64_t> total_ = 0;
  std::jthread painter_;
};

// For work that has nothing to count.
template <class Work>
auto with_progress(std::string activity, Work work) {
  const Progress progress(std::move(activity));
  return work();
}

}  // namespace tmd::cli
