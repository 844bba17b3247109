// workflows/sagas/scheduler.hpp: runs all sagas. It keeps those that have not finished, gives each
// its turn at its resource or service, and writes their records. No I/O, clock or threads.
//
// Invariant: a saga is here from before its first record is written until its last is durable. So
// one that is neither here nor in the log was never started, or has been forgotten.
//
// Invariant: no saga moves until the log has been judged. An older copy would otherwise act on a
// deadline that its saga has long since met.
//
// Single-threaded. After any call or continuation, call poll(); and call it again by alarm().
#pragma once

#include <list>
#include <map>

#include "workflows/sagas/records.hpp"
#include "workflows/sagas/retention.hpp"

namespace tmd::sagas {

struct Refusal {
  enum class Kind { Unavailable, Invalid, NotFound, Conflict, Forbidden };  // as in xa/sagas.proto

  Kind kind = Kind::Unavailable;
  std::string message;
  std::string hint;
};

struct Reply {
  const Saga* saga = nullptr;  // for the length of the call; if there is none, see the refusal
  bool existed = false;
  Refusal refusal;
};

// A start, or without input a query.
struct Question {
  std::string name;
  std::string key;
  std::optional<std::string> input;
  std::string client;
  Time wait_until;                           // for the saga to end or be parked
  std::function<void(const Reply&)> answer;  // called once, now or later
};

// Since the scheduler was made.
struct Tally {
  std::uint64_t completed = 0;
  std::uint64_t compensated = 0;
  std::uint64_t failed_calls = 0;
};

class Scheduler {
 public:
  Scheduler(Runtime& runtime, Settings settings, Legacy legacy, Time now);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  void ask(Question question, Time now);

  // For operators. These take a record_name().
  xa::Ruling rule(const std::string& name, const Command& command, Time now) const;
  void obey(const std::string& name, const Command& command, Time now);

  // Parks all sagas, or those with a step on this resource.
  void hold(Hold why, const std::optional<std::string>& resource, Time now);

  // Its guard rows show a saga that the log lacks. Returns whether that is news.
  bool note_lost(const std::string& name, const std::string& id);

  // Starts no more calls, and lets nobody wait.
  void wind_down(Time now);
  bool at_rest() const;

  void poll(Time now);
  Time alarm() const;

  // Whether it is here, and so need not be in the log yet.
  bool holds(const std::string& name) const { return entries_.contains(name); }

  // The unfinished ones whose names follow `after`, for as long as `visit` returns true.
  void for_each(const std::string& after, const std::function<bool(const Saga&)>& visit) const;

  // What keeps all sagas from calling there; empty if nothing does.
  std::string obstacle_at(const Place& place, Time now) const;

  // What keeps the saga from its next call, or why the last one failed.
  std::string trouble_of(const Saga& saga, Time now) const;

  // Calls back once the log has all that has happened so far.
  void flush(std::function<void(Time)> then);

  const Settings& settings() const { return settings_; }
  const Catalog& catalog() const { return catalog_; }
  const std::map<std::string, Tally>& tallies() const { return tallies_; }

 private:
  struct Entry;

  struct Queue {
    std::list<Entry*> waiting;
    std::size_t calls = 0;
    int failures = 0;  // to reach the place
    Time paused_until;
    std::string trouble;
  };

  struct Waiter {
    Time until;
    bool existed = false;
    std::function<void(const Reply&)> answer;
  };

  struct Entry {
    Saga saga;
    Logging unwritten = Logging::None;
    int awaited_writes = 0;
    std::vector<Waiter> waiters;
    Queue* queue = nullptr;
    std::list<Entry*>::iterator in_queue;
    std::optional<std::multimap<Time, Entry*>::iterator> alarm;
  };

  void wake(Time now);
  bool log_is_free() const;
  void look_up();
  void answer_from_log(Question& question, const xa::SagaRecord* record, Time now);
  void attend(Entry& entry, Question& question, bool existed, Time now);
  std::optional<Refusal> objection(const Question& question) const;
  std::optional<Refusal> objection_of_the_past(const Question& question) const;
  std::string id_for(const Question& question) const;
  void start(Question& question, Time now);

  void changed(Entry& entry, Logging logging, Time now);
  void review(Entry& entry, Time now);
  void line_up(Entry& entry, Queue* queue);
  void set_alarm(Entry& entry, Time time);
  void dispatch(const Place& place, Queue& queue, Time now);
  void called(Entry& entry, Queue& queue, StepResult result, Time now);
  void write();

  Runtime& runtime_;
  Settings settings_;
  xa::LogId log_;
  Catalog catalog_;
  Retention retention_;

  std::map<std::string, Entry> entries_;
  std::size_t input_bytes_ = 0;
  std::map<std::string, std::string> lost_;
  std::map<Place, Queue> queues_;
  std::multimap<Time, Entry*> alarms_;
  std::vector<Question> to_look_up_;
  bool looking_up_ = false;
  std::vector<Entry*> unwritten_;
  Time write_at_ = kNever;
  int writes_ = 0;  // under way
  bool awake_ = false;
  bool winding_down_ = false;
  std::map<std::string, Tally> tallies_;
};

}  // namespace tmd::sagas
