// adapters/guard/rules.hpp: what a call may do, given its row in tmd_guard. The daemon's SQL steps
// and the services behind its HTTP steps go by the same rules.
//
// Invariant: a row changes only in the transaction that does the work, and never goes back. So an
// action takes effect at most once, and is then either confirmed or compensated, at most once.
#pragma once

#include <array>
#include <string_view>

namespace tmd::guard {

enum class Call {
  Action,
  Compensation,
  Confirmation,
  Fence,  // finds out whether the action took effect, and sees to it that the answer stays
};
inline constexpr std::array<std::string_view, 4> kCallNames{"action", "compensation", "confirm",
                                                            "fence"};

constexpr std::string_view name_of(Call call) { return kCallNames.at(static_cast<int>(call)); }

enum class State {
  New,  // there was no row; never committed
  Done,
  Confirmed,
  Compensated,
  Fenced,
};
inline constexpr std::array<std::string_view, 5> kStateNames{"new", "done", "confirmed",
                                                             "compensated", "fenced"};

enum class Verdict {
  Run,
  Repeated,  // the work, or for a fence the action, has taken effect
  Needless,  // the action has no effect, and will have none
  Refused,
};

struct Ruling {
  Verdict verdict;
  State next;
};

constexpr Ruling rule(Call call, State state) {
  const bool stands = state == State::Done || state == State::Confirmed;
  const State blocked = state == State::New ? State::Fenced : state;
  switch (call) {
    case Call::Action:
      if (state == State::New) return {Verdict::Run, State::Done};
      return {stands ? Verdict::Repeated : Verdict::Refused, state};
    case Call::Compensation:
      if (state == State::Done) return {Verdict::Run, State::Compensated};
      if (state == State::Compensated) return {Verdict::Repeated, state};
      return {stands ? Verdict::Refused : Verdict::Needless, blocked};
    case Call::Confirmation:
      if (state == State::Done) return {Verdict::Run, State::Confirmed};
      return {stands ? Verdict::Repeated : Verdict::Refused, state};
    case Call::Fence: break;
  }
  return {stands ? Verdict::Repeated : Verdict::Needless, blocked};
}

}  // namespace tmd::guard
