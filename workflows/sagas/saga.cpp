#include "workflows/sagas/saga.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>

#include "workflows/sagas/values.hpp"

namespace tmd::sagas {
namespace {

using Result = StepResult::Kind;

constexpr std::size_t kMaxEvents = 100;

}  // namespace

std::string_view Event::words() const {
  constexpr std::array<std::string_view, 9> kResults{"done",    "found done",     "refused",
                                                     "refused", "failed",         "no answer",
                                                     "pending", "cannot be made", "untried"};
  constexpr std::array<std::string_view, 7> kOwn{
      "parked",  "deadline passed", "too late to turn",      "retried",
      "skipped", "aborted",         "said to have no effect"};
  const auto number = static_cast<std::size_t>(kind);
  if (call == Call::Fence && number == static_cast<std::size_t>(Result::Refused)) return "blocked";
  if (number < kResults.size()) return kResults.at(number);
  const std::size_t own = number - static_cast<std::size_t>(Kind::Parked);
  return own < kOwn.size() ? kOwn.at(own) : "unknown";
}

Saga Saga::inherit(SagaState state) {
  state.doubt = state.doubt || !state.parked;
  return Saga(std::move(state));
}

Logging Saga::resume(Time now) {
  const Stage stage = state_.stage;
  settle(now);
  return state_.stage == stage ? Logging::None : Logging::First;
}

Call Saga::call() const {
  switch (state_.stage) {
    case Stage::Skipping: return Call::Fence;
    case Stage::Stopping: return step().place.http ? Call::Action : Call::Fence;
    case Stage::Confirming: return Call::Confirmation;
    case Stage::Compensating: return Call::Compensation;
    default: return Call::Action;
  }
}

Time Saga::deadline() const {
  const std::optional<Duration>& limit = definition().deadline;
  const bool applies = state_.stage == Stage::Acting && reversible() && !state_.suspect;
  return limit && applies ? state_.started + *limit : kNever;
}

Logging Saga::take(StepResult result, Time now) {
  assert(calling_ && !finished());
  const Stage stage = state_.stage;
  const bool by_http = step().place.http;
  if (result.kind != Result::Untried) {
    note(static_cast<Event::Kind>(result.kind), result.detail, now);
  }
  calling_.reset();
  state_.doubt = state_.doubt || result.kind == Result::Unknown || result.kind == Result::Pending;
  const bool succeeded = result.kind == Result::Done || result.kind == Result::Found;
  if (succeeded) {
    if (forward() || stage == Stage::Stopping) {
      // Nobody that this log knows of can have made the call: the start itself was lost once.
      state_.suspect = state_.suspect || (result.kind == Result::Found && !state_.doubt);
      state_.results[state_.position] = std::move(result.output);
    }
    advance(result.kind == Result::Found, now);
  } else if (result.kind == Result::Refused || result.kind == Result::Rejected) {
    take_refusal(result, now);
  } else if (result.kind == Result::Pending) {
    const auto asked = static_cast<int>(std::min(state_.timeline.back().count, 100U));
    state_.trouble = "the service is at work on it";
    state_.due = now + step().retry.pause(asked, state_.id, result.retry_after);
  } else if (result.kind != Result::Untried) {
    fail(result, now);
  }
  settle(now);

  const bool stayed = state_.stage == stage;
  if (state_.parked) return Logging::First;
  if (!succeeded) {
    return !stayed                          ? Logging::First
           : result.kind == Result::Untried ? Logging::None
                                            : Logging::Soon;
  }
  const bool replay_finds_it = !by_http && (finished() || !step().place.http) &&
                               (stayed || (stage != Stage::Stopping && stage != Stage::Skipping));
  return !replay_finds_it ? Logging::First : finished() ? Logging::Soon : Logging::None;
}

Logging Saga::expire(Time now) {
  if (now < deadline()) return Logging::None;
  note(Event::Kind::Overdue, "", now);
  stop(fmt::format("its deadline passed at step \"{}\"", step().name));
  settle(now);
  return Logging::First;
}

// A suspect saga may have gone on behind the step, and only its answer shows whether it could.
bool Saga::can_compensate_unseen() const {
  const auto own_result = [&](const Reference& value) { return step_of(value) == step().name; };
  return step().place.http && !step().pivot && !state_.suspect &&
         std::ranges::none_of(references_in(step().compensation), own_result);
}

void Saga::take_refusal(const StepResult& result, Time now) {
  const bool final = result.kind == Result::Refused;
  if (state_.stage == Stage::Acting && reversible()) {
    // An SQL step is fenced, so not even an older copy of the log can run it later.
    state_.doubt = !final && (state_.doubt || !step().place.http);
    stop(fmt::format("step \"{}\" failed: {}", step().name, result.detail));
  } else if (state_.stage == Stage::Stopping && (final || !state_.doubt)) {
    state_.doubt = false;
  } else if (state_.stage == Stage::Skipping && final) {
    state_.doubt = false;
    skip(now);
  } else if (state_.stage == Stage::Confirming && final && is_skipped(state_.position)) {
    advance(false, now);
  } else {
    fail(result, now);
  }
}

void Saga::fail(const StepResult& result, Time now) {
  state_.trouble = result.detail;
  if (step().retry.parks(++state_.failures) || result.kind == Result::Hopeless) {
    state_.parked = true;
    note(Event::Kind::Parked, "", now);
  } else {
    state_.due = now + step().retry.pause(state_.failures, state_.id, result.retry_after);
  }
}

// The call at hand counts as made. If somebody else has made it, they may have gone on.
void Saga::advance(bool found, Time now) {
  const std::size_t step = state_.position;
  if (state_.stage == Stage::Compensating) return compensate_below(step, now);
  if (state_.stage == Stage::Confirming) return confirm_from(step + 1, now);

  const std::size_t next = first_unskipped(step + 1);
  if (state_.stage == Stage::Stopping && next <= definition().point_of_no_return) {
    move_to(Stage::Stopping, next);
  } else {
    if (state_.stage == Stage::Stopping) note(Event::Kind::TooLate, "", now);
    state_.reason.clear();
    act_from(next, now);
  }
  state_.doubt = state_.suspect || (found && !this->step().place.http);
}

void Saga::skip(Time now) {
  if (forward() || state_.stage == Stage::Stopping) state_.skipped |= 1U << state_.position;
  advance(state_.doubt, now);
}

void Saga::stop(std::string reason) {
  state_.reason = std::move(reason);
  move_to(Stage::Stopping, state_.position);
}

void Saga::settle(Time now) {
  if (state_.stage != Stage::Stopping || calling_) return;
  if (!state_.doubt) return compensate_below(state_.position, now);
  if (can_compensate_unseen()) compensate_below(state_.position + 1, now);
}

std::size_t Saga::first_unskipped(std::size_t step) const {
  while (step < definition().steps.size() && is_skipped(step)) ++step;
  return step;
}

void Saga::act_from(std::size_t step, Time now) {
  step < definition().steps.size() ? move_to(Stage::Acting, step) : confirm_from(0, now);
}

void Saga::confirm_from(std::size_t step, Time now) {
  const std::vector<Step>& steps = definition().steps;
  while (step < steps.size() && steps[step].confirmation.empty()) ++step;
  step < steps.size() ? move_to(Stage::Confirming, step) : finish(Stage::Completed, now);
}

void Saga::compensate_below(std::size_t step, Time now) {
  while (step > 0 && definition().steps[step - 1].compensation.empty()) --step;
  step > 0 ? move_to(Stage::Compensating, step - 1) : finish(Stage::Compensated, now);
}

void Saga::move_to(Stage stage, std::size_t step) {
  state_.stage = stage;
  state_.position = step;
  state_.parked = state_.hold != Hold::None;
  state_.failures = 0;
  state_.due = {};
  state_.trouble.clear();
}

void Saga::finish(Stage stage, Time now) {
  state_.hold = Hold::None;
  move_to(stage, state_.position);
  state_.finished = now;
}

// A run of like events is one entry, and a long timeline loses its middle.
void Saga::note(Event::Kind kind, std::string detail, Time now) {
  std::vector<Event>& timeline = state_.timeline;
  Event event{now,
              kind,
              static_cast<std::uint8_t>(state_.position),
              calling_.value_or(call()),
              1,
              std::move(detail)};
  if (!timeline.empty() && timeline.back().kind == kind && timeline.back().step == event.step &&
      timeline.back().call == event.call) {
    event.count += timeline.back().count;
    timeline.pop_back();
  }
  if (timeline.size() == kMaxEvents) timeline.erase(timeline.begin() + kMaxEvents / 2);
  timeline.push_back(std::move(event));
}

}  // namespace tmd::sagas
