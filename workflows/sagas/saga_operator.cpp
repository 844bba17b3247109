// workflows/sagas/saga_operator.cpp: what an operator's commands mean for a saga.
#include <fmt/format.h>

#include <algorithm>

#include "workflows/sagas/saga.hpp"

namespace tmd::sagas {
namespace {

constexpr const char* kUnderWay = "a call is under way; try again";

}  // namespace

xa::Ruling Saga::rule(const Command& command, Duration retention, Time now) const {
  if (finished()) return {"it has ended"};
  switch (command.verb) {
    case Command::Verb::Retry: return rule_on_retry(retention, now);
    case Command::Verb::Skip: return rule_on_skip(command);
    case Command::Verb::Abort: return rule_on_abort();
    case Command::Verb::Deny: break;
  }
  return rule_on_denial();
}

Logging Saga::obey(const Command& command, Time now) {
  const Hold held = state_.hold;
  if (command.verb != Command::Verb::Skip) state_.hold = Hold::None;
  switch (command.verb) {
    case Command::Verb::Retry:
      note(Event::Kind::Retried, command.signature, now);
      move_to(state_.stage, state_.position);
      if (held == Hold::LogRestored) rewind();
      break;
    case Command::Verb::Skip:
      note(Event::Kind::Skipped, command.signature, now);
      if (!command.result.empty()) state_.results[state_.position] = command.result;
      if (state_.stage == Stage::Acting && !step().place.http && held == Hold::None) {
        move_to(Stage::Skipping, state_.position);
      } else {
        skip(now);
      }
      break;
    case Command::Verb::Abort:
      note(Event::Kind::Aborted, command.signature, now);
      stop("an operator aborted it: " + command.signature);
      if (held == Hold::LogRestored) rewind();
      break;
    case Command::Verb::Deny:
      note(Event::Kind::Denied, command.signature, now);
      state_.doubt = false;
  }
  settle(now);
  return Logging::First;
}

// It may have turned back since, and only the earlier steps would show that.
void Saga::rewind() {
  if (!(forward() || state_.stage == Stage::Stopping) || !reversible()) return;
  if (state_.stage == Stage::Skipping) state_.stage = Stage::Acting;
  move_to(state_.stage, std::min(first_unskipped(0), state_.position));
}

Logging Saga::hold(Hold why, Time now) {
  if (finished() || state_.hold != Hold::None) return Logging::None;
  state_.hold = why;
  state_.parked = state_.suspect = state_.doubt = true;
  note(Event::Kind::Parked, std::string(to_string(why)), now);
  return Logging::First;
}

xa::Ruling Saga::rule_on_retry(Duration retention, Time now) const {
  if (calling_) return {kUnderWay};
  if (state_.hold == Hold::None) {
    return {.consequence = fmt::format("tmd tries {} again now, and counts its attempts anew.",
                                       call_in_words())};
  }
  if (state_.hold == Hold::DatabaseReplaced) {
    return {.consequence =
                "The saga goes on, on the database that was accepted. If that lacks the "
                "saga's guard rows, a step may run again or go uncompensated.",
            .needs_force = true};
  }
  xa::Ruling ruling{.consequence =
                        "tmd replays the saga, and its guard rows show how far it got. If it was "
                        "turned back before it had any effect, it may run after all."};
  if (now - state_.started >= retention) {
    ruling.consequence += " It is so old that they may be pruned, and then its steps run again.";
    ruling.needs_force = true;
  }
  if (std::ranges::any_of(definition().steps, [](const Step& step) { return step.place.http; })) {
    ruling.consequence +=
        " Its services must still know their idempotency keys, must refuse an action that they "
        "have compensated, and must have no older request of it under way.";
    ruling.needs_force = true;
  }
  return ruling;
}

xa::Ruling Saga::rule_on_skip(const Command& command) const {
  if (calling_) return {kUnderWay};
  const bool action = forward() || state_.stage == Stage::Stopping;
  if (!action && !command.result.empty()) return {"only an action has a result"};
  xa::Ruling ruling{
      .consequence = fmt::format("tmd takes {} for done, without running it.", call_in_words()),
      .needs_force = !state_.parked};
  if (state_.stage == Stage::Stopping && state_.position == definition().point_of_no_return) {
    ruling.consequence += " That is the point of no return, so the saga goes forward.";
  }
  if (action && !step().place.http &&
      !(step().compensation.empty() && step().confirmation.empty())) {
    ruling.consequence += " tmd will not compensate or confirm what you have done by hand.";
  }
  if (state_.hold != Hold::None) ruling.consequence += " The saga stays parked at its next call.";
  if (!state_.parked) ruling.consequence += " It is not parked, and may yet succeed by itself.";
  return ruling;
}

xa::Ruling Saga::rule_on_abort() const {
  if (turned()) return {"it is turning back already"};
  if (state_.stage == Stage::Confirming || !reversible()) {
    return {"it is past its point of no return; retry or skip its step"};
  }
  xa::Ruling ruling{.consequence =
                        "The steps that have taken effect are compensated, unless the saga proves "
                        "to be past its point of no return."};
  if (state_.suspect) {
    ruling.consequence +=
        " It may have gone further than the log shows, so its HTTP actions are sent again first.";
    ruling.needs_force = true;
  }
  return ruling;
}

xa::Ruling Saga::rule_on_denial() const {
  if (state_.stage != Stage::Stopping) return {"it is not turning back with an action in doubt"};
  if (state_.hold != Hold::None) return {"it may have gone further; retry it first"};
  if (calling_) return {kUnderWay};
  return {.consequence = fmt::format("tmd takes your word that {} has had no effect and will have "
                                     "none, and compensates the steps before it.",
                                     call_in_words()),
          .needs_force = true};
}

std::string Saga::call_in_words() const {
  return fmt::format("the {} of step \"{}\"",
                     guard::name_of(call() == Call::Fence ? Call::Action : call()), step().name);
}

std::string_view to_string(Hold hold) {
  switch (hold) {
    case Hold::LogRestored: return "the log is an older copy, so the saga may have gone further";
    case Hold::DatabaseReplaced: return "one of its databases was replaced";
    case Hold::None: break;
  }
  return {};
}

}  // namespace tmd::sagas
