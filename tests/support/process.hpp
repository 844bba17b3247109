// tests/support/process.hpp: child processes that can be watched, paused and killed.
//
// Invariant: signals go only to a child that has not been reaped, and to its descendants. No child
// outlives its Process, or the program that started it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/eventually.hpp"
#include "tests/support/files.hpp"

namespace tmd::test {

using Environment = std::map<std::string, std::string>;

// An exit status above this is a signal's number added to it, as in the shell.
inline constexpr int kSignalled = 128;

struct Command {
  std::vector<std::string> arguments;  // the first is the program, looked up in PATH
  Environment environment;             // on top of this process's own
  std::string input;
};

// Usable from several threads at once.
class Process {
 public:
  explicit Process(const Command& command);

  // Runs `body` in a fork, which exits with 0, or prints the exception and exits with 1. The fork
  // has none of this process's threads or descriptors: `body` makes its own connections and
  // tmd::Client, and reports on standard output, flushing it if it may be killed.
  explicit Process(const std::function<void()>& body, const std::string& input = {});

  ~Process();

  pid_t id() const { return id_; }
  bool running() const;  // also while paused
  bool paused() const;

  // To the child alone.
  void signal(int number);

  // To the child and all its descendants. pause() and kill() return once they have taken effect.
  void pause();
  void resume();
  void kill();

  // The exit status. Throws if it does not end.
  int wait(std::chrono::milliseconds patience = kPatience) const;

  // All that it has written so far.
  std::string out() const;
  std::string err() const;

 private:
  void reap();
  std::vector<pid_t> pause_tree() const;

  Descriptor out_;
  Descriptor err_;
  pid_t id_ = 0;
  mutable std::mutex mutex_;
  std::optional<int> status_;

  // The kernel kills a child when the thread that forked it ends, so each child has its own.
  std::thread parent_;
};

struct Finished {
  int status = 0;
  std::string out;
  std::string err;
};

Finished run(const Command& command, std::chrono::milliseconds patience = kPatience);

// Returns the standard output. Throws, with all the output, unless the command exits with 0.
std::string must_run(const Command& command, std::chrono::milliseconds patience = kPatience);

// `field` is one of /proc/PID/status, such as "VmRSS:". It is 0 once the process has ended.
double megabytes(pid_t process, const std::string& field);

// For a hook in a forked client.
void kill_self();
void pause_self();

}  // namespace tmd::test
