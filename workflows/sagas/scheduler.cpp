#include "workflows/sagas/scheduler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "xa/wire.hpp"

namespace tmd::sagas {
namespace {

constexpr Duration kLeisure{50};  // how long a record that nothing waits for may wait for company
constexpr Duration kFirstReconnect{10};
constexpr Duration kLongestReconnect{1000};
constexpr std::size_t kMaxDetail = 400;
constexpr const char* kUnjudged =
    "tmd has yet to reach a database, and so to know that its log is current";

}  // namespace

Scheduler::Scheduler(Runtime& runtime, Settings settings, Legacy legacy, Time now)
    : runtime_(runtime),
      settings_(std::move(settings)),
      log_(legacy.log),
      catalog_(std::move(legacy.catalog)),
      retention_(runtime, catalog_, settings_.retention, now),
      lost_(std::move(legacy.lost)) {
  for (; !legacy.unfinished.empty(); legacy.unfinished.pop_front()) {
    SagaState& state = legacy.unfinished.front();
    std::string name = record_name(state.definition->name, state.key);
    input_bytes_ += state.input.size();
    review(entries_.emplace(std::move(name), Entry{Saga::inherit(std::move(state))}).first->second,
           now);
  }
}

xa::Ruling Scheduler::rule(const std::string& name, const Command& command, Time now) const {
  const auto entry = entries_.find(name);
  if (entry == entries_.end()) return {"there is no such saga, or it has ended"};
  if (std::string trouble = runtime_.log_trouble(); !trouble.empty()) return {std::move(trouble)};
  if (!awake_) return {kUnjudged};
  return entry->second.saga.rule(command, settings_.retention, now);
}

void Scheduler::obey(const std::string& name, const Command& command, Time now) {
  Entry& entry = entries_.at(name);
  changed(entry, entry.saga.obey(command, now), now);
}

void Scheduler::hold(Hold why, const std::optional<std::string>& resource, Time now) {
  const auto concerned = [&](const Step& step) {
    return !resource || step.place == Place{false, *resource};
  };
  for (auto& [name, entry] : entries_) {
    if (entry.saga.finished() || std::ranges::none_of(entry.saga.definition().steps, concerned)) {
      continue;
    }
    changed(entry, entry.saga.hold(why, now), now);
  }
}

bool Scheduler::note_lost(const std::string& name, const std::string& id) {
  if (!lost_.try_emplace(name, id).second) return false;
  runtime_.write({.notes = {{kLostNote + name, id}}}, [](Time) {});
  return true;
}

void Scheduler::wind_down(Time now) {
  winding_down_ = true;
  for (auto& [name, entry] : entries_) {
    if (!entry.waiters.empty()) review(entry, now);
  }
}

bool Scheduler::at_rest() const {
  return unwritten_.empty() &&
         std::ranges::all_of(queues_, [](const auto& place) { return place.second.calls == 0; });
}

void Scheduler::poll(Time now) {
  if (!awake_ && runtime_.log_judged()) wake(now);
  while (!alarms_.empty() && alarms_.begin()->first <= now) {
    Entry& entry = *alarms_.begin()->second;
    const Logging logging = awake_ ? entry.saga.expire(now) : Logging::None;
    logging == Logging::None ? review(entry, now) : changed(entry, logging, now);
  }
  if (log_is_free() && !to_look_up_.empty()) look_up();
  if (log_is_free() && now >= write_at_) write();
  if (winding_down_ || !awake_) return;
  for (auto& [place, queue] : queues_) {
    if (now < queue.paused_until) continue;
    queue.paused_until = {};
    if (!queue.waiting.empty()) dispatch(place, queue, now);
  }
  retention_.poll(now);
}

Time Scheduler::alarm() const {
  Time alarm = std::min(log_is_free() ? write_at_ : kNever,
                        alarms_.empty() ? kNever : alarms_.begin()->first);
  if (winding_down_ || !awake_) return alarm;
  for (const auto& [place, queue] : queues_) {
    if (queue.paused_until != Time{}) alarm = std::min(alarm, queue.paused_until);
  }
  return std::min(alarm, retention_.alarm());
}

void Scheduler::for_each(const std::string& after,
                         const std::function<bool(const Saga&)>& visit) const {
  for (auto entry = entries_.upper_bound(after); entry != entries_.end(); ++entry) {
    if (!entry->second.saga.finished() && !visit(entry->second.saga)) return;
  }
}

std::string Scheduler::obstacle_at(const Place& place, Time now) const {
  if (!awake_) return kUnjudged;
  if (Access access = runtime_.access(place, now); !access.obstacle.empty()) return access.obstacle;
  const auto queue = queues_.find(place);
  return queue == queues_.end() ? "" : queue->second.trouble;
}

std::string Scheduler::trouble_of(const Saga& saga, Time now) const {
  if (saga.state().hold != Hold::None) return std::string(to_string(saga.state().hold));
  if (saga.finished() || saga.state().parked) return saga.state().trouble;
  const std::string obstacle = obstacle_at(saga.step().place, now);
  return obstacle.empty() ? saga.state().trouble : obstacle;
}

void Scheduler::flush(std::function<void(Time)> then) {
  if (!unwritten_.empty()) write();
  runtime_.write({}, std::move(then));
}

void Scheduler::wake(Time now) {
  awake_ = true;
  for (auto& [name, entry] : entries_) changed(entry, entry.saga.resume(now), now);
}

// Look-ups and writes take turns. If they overlapped, a start would just miss each write, and wait
// for one sync more.
bool Scheduler::log_is_free() const {
  return !looking_up_ && (writes_ == 0 || !runtime_.log_trouble().empty());
}

void Scheduler::changed(Entry& entry, Logging logging, Time now) {
  if (logging != Logging::None) {
    if (entry.unwritten == Logging::None) unwritten_.push_back(&entry);
    entry.unwritten = std::max(entry.unwritten, logging);
    write_at_ = std::min(write_at_, logging == Logging::First ? now : now + kLeisure);
  }
  if (entry.saga.finished()) {
    Tally& tally = tallies_[entry.saga.definition().name];
    ++(entry.saga.state().stage == Stage::Completed ? tally.completed : tally.compensated);
  }
  review(entry, now);
}

// Puts the saga where it belongs by now: in a queue, on the alarm, or nowhere.
void Scheduler::review(Entry& entry, Time now) {
  if (entry.unwritten == Logging::First || entry.awaited_writes > 0) {
    line_up(entry, nullptr);
    return set_alarm(entry, kNever);
  }
  const Saga& saga = entry.saga;
  const bool rests = saga.finished() || saga.state().parked || winding_down_;
  Time alarm = awake_ ? saga.deadline() : kNever;
  std::erase_if(entry.waiters, [&](const Waiter& waiter) {
    const bool over = rests || now >= waiter.until;
    if (over) waiter.answer({&saga, waiter.existed});
    if (!over) alarm = std::min(alarm, waiter.until);
    return over;
  });
  if (entry.waiters.empty()) std::vector<Waiter>().swap(entry.waiters);

  const bool due = now >= saga.state().due;
  if (saga.wants_call() && !due) alarm = std::min(alarm, saga.state().due);
  line_up(entry, saga.wants_call() && due ? &queues_[saga.step().place] : nullptr);
  set_alarm(entry, alarm);
}

void Scheduler::line_up(Entry& entry, Queue* queue) {
  if (entry.queue == queue) return;
  if (entry.queue != nullptr) entry.queue->waiting.erase(entry.in_queue);
  entry.queue = queue;
  if (queue != nullptr) entry.in_queue = queue->waiting.insert(queue->waiting.end(), &entry);
}

void Scheduler::set_alarm(Entry& entry, Time time) {
  if (entry.alarm && (*entry.alarm)->first == time) return;
  if (entry.alarm) alarms_.erase(*entry.alarm);
  entry.alarm = time == kNever ? std::nullopt : std::optional(alarms_.emplace(time, &entry));
}

void Scheduler::dispatch(const Place& place, Queue& queue, Time now) {
  const Access access = runtime_.access(place, now);
  if (!access.obstacle.empty()) return;
  const std::size_t capacity = queue.failures > 0 ? 1 : access.capacity;
  while (!queue.waiting.empty() && queue.calls < capacity) {
    Entry& entry = *queue.waiting.front();
    line_up(entry, nullptr);
    ++queue.calls;
    entry.saga.begin_call();
    const SagaState& state = entry.saga.state();
    runtime_.call({state.definition, state.position, entry.saga.call(), state.key, state.id,
                   state.input, state.results},
                  [this, &entry, &queue](StepResult result, Time at) {
                    called(entry, queue, std::move(result), at);
                  });
  }
}

void Scheduler::called(Entry& entry, Queue& queue, StepResult result, Time now) {
  using Kind = StepResult::Kind;
  Saga& saga = entry.saga;
  --queue.calls;
  if (!result.detail.empty()) result.detail = xa::utf8(result.detail.substr(0, kMaxDetail));
  if (result.kind != Kind::Untried) {
    queue.failures = 0;
    queue.trouble.clear();
  } else {
    const std::string trouble =
        fmt::format("sagas cannot reach \"{}\": {}", saga.step().place.name, result.detail);
    if (queue.failures == 0) runtime_.say(xa::Severity::Warning, trouble);
    queue.trouble = trouble;
    queue.paused_until = now + xa::backoff(queue.failures++, kFirstReconnect, kLongestReconnect);
  }
  if (result.kind == Kind::Failed || result.kind == Kind::Unknown) {
    ++tallies_[saga.definition().name].failed_calls;
  }
  const Logging logging = saga.take(std::move(result), now);
  if (saga.state().parked) {
    runtime_.say(xa::Severity::Error,
                 fmt::format("saga {} with key \"{}\" is parked at the {} of step \"{}\": {}",
                             saga.definition().name, saga.state().key, guard::name_of(saga.call()),
                             saga.step().name, trouble_of(saga, now)));
  }
  changed(entry, logging, now);
}

void Scheduler::write() {
  struct Written {
    Entry* entry;
    bool awaited;
    bool last;
  };
  xa::SagaChanges changes;
  std::vector<Written> written;
  for (Entry* entry : std::exchange(unwritten_, {})) {
    const bool awaited = std::exchange(entry->unwritten, Logging::None) == Logging::First;
    entry->awaited_writes += awaited ? 1 : 0;
    catalog_.keep(entry->saga.state().definition, changes);
    const std::string& name = changes.records.emplace_back(encode(entry->saga.state())).name;
    if (lost_.erase(name) > 0) changes.notes[kLostNote + name] = "";
    if (awaited || entry->saga.finished())
      written.push_back({entry, awaited, entry->saga.finished()});
  }
  write_at_ = kNever;
  ++writes_;
  runtime_.write(std::move(changes), [this, written = std::move(written)](Time now) {
    --writes_;
    for (const auto& [entry, awaited, last] : written) {
      entry->awaited_writes -= awaited ? 1 : 0;
      review(*entry, now);
      if (!last) continue;
      input_bytes_ -= entry->saga.state().input.size();
      entries_.erase(record_name(entry->saga.definition().name, entry->saga.state().key));
    }
  });
}

}  // namespace tmd::sagas
