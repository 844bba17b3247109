// tests/switches/scripted.hpp: the state of the scripted resource manager, in a file that the test,
// its clients and the daemon all map.
//
// Left alone, it behaves as the XA standard says. Its open string is "app:FILE" or "tmd:FILE", and
// may go on with ";" and a password.
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <string>

#include "adapters/xopen/codes.hpp"

namespace tmd::test {

using xopen::Verb;

enum class Side { App, Tmd };

inline constexpr int kAlways = -1;

struct Rule {
  enum class Effect {
    AsTheCodeSays,
    CallWorks,   // whatever the code says
    BranchGoes,  // it is rolled back and forgotten
    Hang,
    Crash,
    Exit,
  };

  Side side = Side::App;
  Verb verb = Verb::Open;
  int code = XA_OK;
  int times = 1;
  Effect effect = Effect::AsTheCodeSays;
};

struct ScriptedBranch {
  enum class State { None, Active, Idle, Prepared, Heuristic };

  State state = State::None;
  XID xid{};
  pid_t thread = 0;
  int work = 0;
  int heuristic = 0;
};

struct Script {
  pthread_mutex_t mutex;
  std::array<Rule, 8> rules;
  std::array<ScriptedBranch, 200> branches;
  std::array<std::array<int, 8>, 2> calls;
  int committed;  // the sum of all committed work
  int breaches;   // calls that the standard forbids a transaction manager
  pid_t daemons_process;
  bool restarts_scans;  // as if every xa_recover() had TMSTARTRSCAN

  int& count(Side side, Verb verb) {
    return calls.at(static_cast<std::size_t>(side)).at(static_cast<std::size_t>(verb));
  }

  std::ptrdiff_t branches_left() const {
    return std::ssize(branches) -
           std::ranges::count(branches, ScriptedBranch::State::None, &ScriptedBranch::state);
  }

  void add(const Rule& rule) { *std::ranges::find(rules, 0, &Rule::times) = rule; }

  // The resource manager's own API: adds to the branch that this thread is in.
  bool write(int amount) {
    const auto branch = std::ranges::find_if(branches, [thread = ::gettid()](const auto& other) {
      return other.state == ScriptedBranch::State::Active && other.thread == thread;
    });
    if (branch != branches.end()) branch->work += amount;
    return branch != branches.end();
  }
};

// Each use of -> locks the script until the end of the expression.
class SharedScript {
  struct Unlock {
    void operator()(Script* script) const { ::pthread_mutex_unlock(&script->mutex); }
  };

 public:
  using Locked = std::unique_ptr<Script, Unlock>;

  // Empty if the file cannot be opened.
  SharedScript(const std::string& file, bool create) {
    const int fd = ::open(file.c_str(), O_RDWR | O_CLOEXEC | (create ? O_CREAT : 0), 0600);
    if (fd < 0) return;
    if (::ftruncate(fd, sizeof(Script)) == 0) {
      script_.reset(static_cast<Script*>(
          ::mmap(nullptr, sizeof(Script), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)));
    }
    ::close(fd);
    if (!create) return;
    pthread_mutexattr_t shared;
    ::pthread_mutexattr_init(&shared);
    ::pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    ::pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
    ::pthread_mutexattr_settype(&shared, PTHREAD_MUTEX_RECURSIVE);
    ::pthread_mutex_init(&script_->mutex, &shared);
  }

  explicit operator bool() const { return script_ != nullptr; }

  Locked operator->() const {
    if (::pthread_mutex_lock(&script_->mutex) == EOWNERDEAD) {
      ::pthread_mutex_consistent(&script_->mutex);
    }
    return Locked(script_.get());
  }

 private:
  struct Unmap {
    void operator()(Script* script) const { ::munmap(script, sizeof(Script)); }
  };

  std::unique_ptr<Script, Unmap> script_;
};

}  // namespace tmd::test
