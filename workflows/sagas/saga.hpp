// workflows/sagas/saga.hpp: one saga, as a state machine. No I/O, clock or threads.
//
//   Acting ──────────────────────────────> Confirming ──> Completed
//     │  ^ the pivot proves to be done
//     v  │
//   Stopping ──> Compensating ──> Compensated
//
// Invariant: a compensation runs only once it is durable that the saga turns back, and certain that
// no step beyond those to be compensated has taken effect or ever will.
//
// How that becomes certain: whoever runs a step has seen the one before it done. So Stopping walks
// forward from the first step in doubt. It fences an SQL step, and goes on if the fence finds it
// done. An HTTP step is compensated unseen, or, if it cannot be, repeated until there is an answer.
//
// Invariant: the saga gets ahead of the log only from one SQL call to the next. A replay finds
// their guard rows, with their results, and comes to the same place.
//
// Tested by tests/unit/saga_test.cpp and by tests/simulation/sagas/.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "workflows/sagas/definition.hpp"
#include "xa/intervention.hpp"

namespace tmd::sagas {

// What came of one call. The log keeps the numbers of this file's enums.
struct StepResult {
  enum class Kind : std::uint8_t {
    Done,
    Found,     // it had taken effect before; for a fence, the action had
    Refused,   // it has no effect, and no attempt at it ever will; for a fence, the action
    Rejected,  // this attempt was turned down, which says nothing of an earlier one
    Failed,    // this attempt had no effect, and the next may do better
    Unknown,   // it may have had its effect, or may yet
    Pending,   // the service is at work on it
    Hopeless,  // it cannot be made without an operator
    Untried,   // its database is out of reach
  };

  Kind kind = Kind::Unknown;
  std::string detail;
  std::string output;  // an action's result as JSON, if it has one
  Duration retry_after{};
};

struct Event {
  // Those of StepResult, and then the saga's own.
  enum class Kind : std::uint8_t {
    Parked = 20,
    Overdue,
    TooLate,
    Retried,
    Skipped,
    Aborted,
    Denied,
  };

  Time time;
  Kind kind{};
  std::uint8_t step = 0;
  Call call = Call::Action;
  std::uint32_t count = 1;
  std::string detail;

  std::string_view words() const;
};

enum class Stage : std::uint8_t {
  Acting,
  Skipping,  // an operator has skipped an SQL action, which is fenced first
  Confirming,
  Stopping,
  Compensating,
  Completed,
  Compensated,
};

// Why the saga may have gone further than its record, or its guard rows, can show.
enum class Hold : std::uint8_t { None, LogRestored, DatabaseReplaced };
std::string_view to_string(Hold hold);

// All that the log keeps.
struct SagaState {
  SharedDefinition definition;
  std::string key;
  std::string id;
  std::string input;
  std::string client;
  Time started;
  std::optional<Time> finished;

  Stage stage = Stage::Acting;
  std::size_t position = 0;  // the step at hand
  bool doubt = false;        // its action may have taken effect, and if it is SQL, the next may too
  bool parked = false;
  Hold hold = Hold::None;  // parks it, until an operator lifts it
  bool suspect = false;    // the log has lost some of its past, so every action is in doubt
  int failures = 0;        // of the call at hand
  Time due;
  std::string trouble;
  std::string reason;  // for turning back

  std::uint32_t skipped = 0;  // a bit for each action
  std::vector<std::string> results;
  std::vector<Event> timeline;
};

struct Command {
  enum class Verb {
    Retry,
    Skip,
    Abort,
    Deny,  // the action in doubt has no effect, on the operator's word
  };

  Verb verb = Verb::Retry;
  std::string signature;  // who and why
  std::string result;     // of an action that is skipped
};

// What a change needs of the log.
enum class Logging {
  None,
  Soon,
  First,  // nothing is called or told until it is durable
};

class Saga {
 public:
  explicit Saga(SagaState state) : state_(std::move(state)) {}

  // From the log. Whoever had it before may have made the call at hand.
  static Saga inherit(SagaState state);

  // For an inherited one, once the log is known to be no older copy, or its sagas are held.
  Logging resume(Time now);

  const SagaState& state() const { return state_; }
  const Definition& definition() const { return *state_.definition; }
  const Step& step() const { return definition().steps[state_.position]; }
  Call call() const;

  bool finished() const { return state_.finished.has_value(); }
  bool turned() const {
    return state_.stage == Stage::Stopping || state_.stage == Stage::Compensating;
  }
  bool wants_call() const { return !finished() && !calling_ && !state_.parked; }

  // When it turns back, unless it is past the point of no return by then.
  Time deadline() const;

  void begin_call() { calling_ = call(); }
  Logging take(StepResult result, Time now);
  Logging expire(Time now);

  // For operators. Guard rows are there for at least `retention` after the start.
  xa::Ruling rule(const Command& command, Duration retention, Time now) const;
  Logging obey(const Command& command, Time now);
  Logging hold(Hold why, Time now);

 private:
  bool forward() const { return state_.stage == Stage::Acting || state_.stage == Stage::Skipping; }
  bool reversible() const { return state_.position <= definition().point_of_no_return; }
  bool is_skipped(std::size_t step) const { return (state_.skipped >> step & 1U) != 0; }
  bool can_compensate_unseen() const;

  void take_refusal(const StepResult& result, Time now);
  void fail(const StepResult& result, Time now);
  void advance(bool found, Time now);
  void skip(Time now);
  void stop(std::string reason);
  void rewind();
  void settle(Time now);
  std::size_t first_unskipped(std::size_t step) const;
  void act_from(std::size_t step, Time now);
  void confirm_from(std::size_t step, Time now);
  void compensate_below(std::size_t step, Time now);
  void move_to(Stage stage, std::size_t step);
  void finish(Stage stage, Time now);
  void note(Event::Kind kind, std::string detail, Time now);

  xa::Ruling rule_on_retry(Duration retention, Time now) const;
  xa::Ruling rule_on_skip(const Command& command) const;
  xa::Ruling rule_on_abort() const;
  xa::Ruling rule_on_denial() const;
  std::string call_in_words() const;

  SagaState state_;
  std::optional<Call> calling_;  // under way
};

}  // namespace tmd::sagas
