#include "tests/simulation/sagas/orchestrator.hpp"

#include <algorithm>

#include "adapters/http/caller.hpp"
#include "workflows/sagas/calls.hpp"

namespace tmd::simulation {

Orchestrator::Orchestrator(Estate& estate)
    : estate_(estate),
      stage_(estate.stage),
      number_(++estate.leader),
      name_(fmt::format("tmd {}", number_)),
      stale_(estate.stale),
      scheduler_(*this, estate.settings, read_disk(), stage_.now()) {
  for (const char* database : {"db0", "db1"}) survey(database);
  // A backup is marked. Any other copy passes for the log until a database finds it out.
  if (stale_) after(stage_.chance(50) ? 0ms : stage_.a_while(), [this](Time) { distrust_log(); });
  stir();
}

void Orchestrator::after(Duration delay, std::function<void(Time)> event) {
  stage_.after(delay, host, [this, event = std::move(event)] {
    event(stage_.now());
    stir();
  });
}

void Orchestrator::write(xa::SagaChanges changes, std::function<void(Time)> durable) {
  on_disk([this, changes = std::move(changes), durable = std::move(durable)] {
    store(changes);
    return durable;
  });
}

void Orchestrator::find(std::vector<std::string> names, Read read) {
  read_disk_where([names = std::move(names)](
                      const auto& record) { return std::ranges::count(names, record.name) > 0; },
                  SIZE_MAX, std::move(read));
}

void Orchestrator::read_finished(xa::SagaMark after, Time before, std::size_t limit, Read read) {
  const auto within = [after = std::move(after), before](const xa::SagaRecord& record) {
    const Time finished = record.finished.value_or(xa::kNever);
    return std::tie(after.finished, after.name) < std::tie(finished, record.name) &&
           finished < before;
  };
  read_disk_where(within, std::min<std::size_t>(limit, 2), std::move(read));
}

sagas::Access Orchestrator::access(const sagas::Place& place, Time now) {
  if (place.http) return {distrust_, 3};
  const bool admitted = stamped_.contains(place.name) && now >= estate_.down_until[place.name];
  return {admitted ? distrust_ : "it is not admitted", 2};
}

void Orchestrator::call(Errand errand, Done done) {
  stage_.trace(name_, "calls the {} of step {} of {}", guard::name_of(errand.call), errand.position,
               errand.key);
  stage_.moment();
  const Done heard = [this, key = errand.key, done = std::move(done)](StepResult result, Time now) {
    stage_.trace(name_, "hears \"{}\" for {}",
                 sagas::Event{.kind = static_cast<sagas::Event::Kind>(result.kind)}.words(), key);
    if (result.kind == StepResult::Kind::Found) stage_.saw("a saga finds its call done", key);
    stage_.moment();
    done(std::move(result), now);
  };
  errand.step().place.http ? call_service(errand, heard) : call_database(errand, heard);
}

void Orchestrator::erase_guards(const std::string& resource, std::vector<std::string> ids,
                                std::function<void(bool, Time)> done) {
  after(stage_.latency(), [this, resource, ids = std::move(ids), done = std::move(done)](Time now) {
    done(estate_.places.erase(resource, ids, number_), now);
  });
}

std::optional<Time> Orchestrator::stamped(const std::string& resource) const {
  return stamped_.contains(resource) ? stamped_.at(resource) : Time{};
}

void Orchestrator::say(xa::Severity /*severity*/, const std::string& text) {
  stage_.trace(name_, "says: {}", text);
}

sagas::Legacy Orchestrator::read_disk() const {
  xa::LogState state{.saga_notes = estate_.disk.notes};
  for (const auto& [name, record] : estate_.disk.records) {
    if (!record.finished) state.sagas.push_back(record);
  }
  return sagas::Legacy(state);
}

void Orchestrator::stir() {
  scheduler_.poll(stage_.now());
  const Time alarm = scheduler_.alarm();
  if (alarm >= alarm_) return;
  alarm_ = alarm;
  after(std::max(alarm - stage_.now(), 0ms), [this, alarm](Time) {
    if (alarm_ == alarm) alarm_ = xa::kNever;
  });
}

// The search for lost sagas is taken to find each one, also if it has only called the service.
void Orchestrator::distrust_log() {
  distrust_ = "the log is an older copy";
  scheduler_.hold(sagas::Hold::LogRestored, std::nullopt, stage_.now());
  for (const auto& [name, truth] : estate_.places.truths) {
    if (truth.id.empty() || scheduler_.holds(name) || estate_.disk.records.contains(name)) continue;
    scheduler_.note_lost(name, truth.id);
  }
  scheduler_.flush([this](Time) {
    distrust_.clear();
    stale_ = false;
    if (estate_.leader == number_) estate_.stale = false;
  });
}

// Until its successor has been there, a deposed leader can go on using a database.
void Orchestrator::survey(const std::string& database) {
  after(stamped_.contains(database) ? 2s : stage_.latency() + 1ms, [this, database](Time now) {
    std::uint32_t& stamp = estate_.places.stamps[database];
    if (stamp > number_) return;
    stamp = number_;
    stamped_[database] = now;
    survey(database);
  });
}

// A job may be done and its answer never come. A deposed leader's are not done at all.
void Orchestrator::on_disk(std::function<std::function<void(Time)>()> job) {
  disk_free_at_ = std::max(disk_free_at_, stage_.now()) + stage_.latency();
  stage_.at(disk_free_at_, host, [this, job = std::move(job)] {
    if (estate_.leader != number_) return;
    answered_at_ = std::max(answered_at_, stage_.now() + stage_.latency());
    after(answered_at_ - stage_.now(), job());
  });
}

void Orchestrator::read_disk_where(std::function<bool(const xa::SagaRecord&)> wanted,
                                   std::size_t limit, Read read) {
  on_disk([this, wanted = std::move(wanted), limit, read = std::move(read)] {
    std::vector<xa::SagaRecord> found;
    for (const auto& [name, record] : estate_.disk.records) {
      if (record.finished && wanted(record)) found.push_back(record);
    }
    std::ranges::stable_sort(found, {}, &xa::SagaRecord::finished);
    found.resize(std::min(found.size(), limit));
    return std::bind_front(read, stage_.befalls(Glitch::LogFailure) ? Records() : found);
  });
}

void Orchestrator::store(const xa::SagaChanges& changes) {
  SagaDisk& disk = estate_.disk;
  for (const auto& [name, body] : changes.notes) disk.notes[name] = body;
  for (const xa::SagaRecord& record : changes.records) {
    if (std::exchange(disk.records[record.name], record).finished) {
      throw Violation("{} is written again after its end", record.name);
    }
    const sagas::SagaState saga = scheduler_.catalog().decode(record);
    stage_.trace(name_, "has {} durable, in stage {} at step {}", saga.key,
                 static_cast<int>(saga.stage), saga.position);
    Truth& truth = estate_.places.truths.at(record.name);
    truth.id = saga.id;
    truth.turned = truth.turned || sagas::Saga(saga).turned();
    if (record.finished) estate_.ends[record.name] = saga.stage;
    if (std::ranges::count(saga.timeline, sagas::Event::Kind::TooLate, &sagas::Event::kind) > 0) {
      stage_.saw("a saga that was to turn back proves to be past its pivot", saga.key);
    }
    stage_.moment();
  }
  for (const xa::SagaMark& mark : changes.forgotten) {
    stage_.saw("a saga is forgotten", mark.name);
    disk.records.erase(mark.name);
  }
}

// A transaction that has the guard row's lock is as good as over for all who come later.
void Orchestrator::call_database(const Errand& errand, const Done& done) {
  stage_.after(std::min(stage_.latency(), 500ms), stage_.outside, [this, errand, done] {
    const bool unheard = stage_.befalls(Glitch::LostReply);
    StepResult result;
    if (!unheard || stage_.chance(50)) result = estate_.places.call_database(errand, number_);
    after(stage_.latency(), std::bind_front(done, unheard ? StepResult() : result));
  });
}

// A restore outlasts any request. tmd assumes so, and tells the operator.
void Orchestrator::send(Duration delay, std::function<void()> arrival) {
  stage_.after(delay, stage_.outside,
               [this, restores = estate_.restores, arrival = std::move(arrival)] {
                 if (restores == estate_.restores) arrival();
               });
}

void Orchestrator::call_service(const Errand& errand, const Done& done) {
  using Result = workflows::Attempt::Result;
  const auto answer = [this, errand, done](const workflows::Attempt& attempt) {
    after(stage_.latency(), std::bind_front(done, sagas::read_http_answer(errand, attempt)));
  };
  if (stage_.now() < estate_.down_until[errand.step().place.name]) {
    return answer({Result::Unreachable});
  }
  // The request is on its way for long. Either the caller gives up, or libcurl sends it again.
  const bool strays = stage_.befalls(Glitch::LostReply);
  if (strays) {
    send(stage_.a_while(), [this, errand] {
      std::string unread;
      estate_.places.call_service(errand, unread);
    });
    if (stage_.chance(70)) return answer({Result::Unanswered});
  }
  send(stage_.latency(), [this, errand, answer, strays] {
    workflows::Attempt attempt{.resent = strays};
    attempt.status = estate_.places.call_service(errand, attempt.output);
    attempt.result = http::result_of(attempt.status);
    answer(attempt);
  });
}

}  // namespace tmd::simulation
