// recovery/runtime.hpp: all that the Engine needs from the world. The daemon provides it with
// sockets and threads; the simulation, with models.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "xa/actions.hpp"
#include "xa/messages.hpp"

namespace tmd::recovery {

using xa::BranchId;
using xa::Duration;
using xa::kNever;
using xa::Severity;
using xa::Time;
using xa::TxId;

// Runs on the engine's thread, and is followed by Engine::poll().
using Continuation = std::function<void(Time now)>;

// May block, so it runs elsewhere, and touches nothing but its argument and its own copies.
template <class Device>
using Job = std::function<Continuation(Device&)>;

// No call comes back into the engine before it returns. Jobs for one device run one at a time, and
// they and their continuations keep their order.
class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual void on_log(Job<xa::Log> job) = 0;
  virtual void on_resource(const std::string& name, Job<xa::Resource> job) = 0;

  // Does nothing if the session has closed.
  virtual void reply(xa::SessionId session, const xa::Response& response) = 0;

  virtual void say(Severity severity, const std::string& text) = 0;
};

// Makes a job of `work(device)`, followed by `done(result, now)` or `failed(message, now)`.
template <class Device, class Error, class Work, class Done, class Failed>
Job<Device> attempt(Work work, Done done, Failed failed) {
  return [work = std::move(work), done = std::move(done),
          failed = std::move(failed)](Device& device) mutable -> Continuation {
    try {
      return [result = work(device), done = std::move(done)](Time now) mutable {
        done(std::move(result), now);
      };
    } catch (const Error& error) {
      return [message = std::string(error.what()), failed = std::move(failed)](Time now) mutable {
        failed(message, now);
      };
    }
  };
}

inline constexpr Duration kDefaultGateLimit{250};

struct Settings {
  Duration scan_interval{};
  Duration retention{};  // how long finished decisions stay
  std::vector<xa::ResourceInfo> resources;
  bool overlap = true;
  bool break_deadlocks = true;
  Duration gate_limit = kDefaultGateLimit;
};

}  // namespace tmd::recovery
