// tmd/saga.hpp: what Client::start_saga() takes and gives.
#pragma once

#include <chrono>
#include <string>

#include <tmd/errors.hpp>

namespace tmd {

struct SagaOptions {
  // How long to wait for the saga to end or be parked. It goes on regardless.
  std::chrono::milliseconds wait{0};

  // How long to go on asking a daemon that has fallen silent.
  std::chrono::milliseconds patience = std::chrono::seconds(10);
};

// A saga as it stood when the daemon answered.
struct Saga {
  enum class State {
    Running,
    Compensating,
    Parked,  // it waits for an operator
    Completed,
    Compensated,
  };

  std::string name;
  std::string key;
  State state = State::Running;
  std::string results;   // a JSON object, with a member for each step that gave a result
  std::string reason;    // why it turned back
  std::string step;      // that it is at
  std::string trouble;   // with that step
  bool existed = false;  // an earlier start had this key

  bool ended() const { return state == State::Completed || state == State::Compensated; }
};

// The key was used with other input. Nothing was started.
class SagaConflict : public Error {
  using Error::Error;
};

}  // namespace tmd
