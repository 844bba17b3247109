// workflows/attempt.hpp: how one try at a saga's step, or at a delivery, has ended.
#pragma once

#include <string>

#include "xa/time.hpp"

namespace tmd::workflows {

struct Attempt {
  enum class Result {
    Done,
    Refused,      // the other side has read it and says no; it had no effect
    Failed,       // an error that may pass
    Busy,         // the other side says that it takes no work at present
    Unanswered,   // it was sent, and no answer came: it may have had its effect, or may yet
    Unreachable,  // it was never sent
  };

  Result result = Result::Unanswered;
  std::string detail;          // unless it is done: why, for people, and without secrets
  std::string output;          // what the other side returned
  int status = 0;              // HTTP's, if there was an answer
  xa::Duration retry_after{};  // if the other side has asked for a pause
  bool resent = false;  // its connection broke and it went again, so it may have arrived twice

  bool done() const { return result == Result::Done; }
};

}  // namespace tmd::workflows
