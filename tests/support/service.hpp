// tests/support/service.hpp: a server process that can fail and start again with the same data.
#pragma once

#include <memory>
#include <string>

#include "tests/support/process.hpp"

namespace tmd::test {

// One thread controls a Service at a time. Each call returns once it has taken effect.
class Service {
 public:
  virtual ~Service() = default;

  // Does nothing if it is running. Throws, with the log, if it exits or does not come up.
  void start();

  // A clean shutdown. Returns the exit status.
  int stop();

  void kill() { process_->kill(); }
  void pause() { process_->pause(); }
  void resume() { process_->resume(); }

  // Kills and starts.
  void restart();

  bool running() const { return process_ && process_->running(); }
  bool paused() const { return process_ && process_->paused(); }

  // Whether a signal other than SIGKILL, such as that of a failed assertion, ever ended it.
  bool crashed() const;

  Process& process() { return *process_; }

  // Standard error, over all its lives.
  std::string log() const { return earlier_log_ + (process_ ? process_->err() : ""); }

  // Its own files, which go when it does.
  const TempDir& folder() const { return folder_; }

 protected:
  explicit Service(int stop_signal, std::chrono::milliseconds to_start = kPatience)
      : stop_signal_(stop_signal), patience_(to_start) {}

 private:
  virtual Command prepare_launch() = 0;
  virtual bool ready() const = 0;

  int stop_signal_;
  std::chrono::milliseconds patience_;
  TempDir folder_;
  std::string earlier_log_;
  bool crashed_earlier_ = false;
  std::unique_ptr<Process> process_;
};

}  // namespace tmd::test
