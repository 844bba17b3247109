#include "workflows/sagas/retention.hpp"

#include <algorithm>
#include <utility>

#include "adapters/guard/sql.hpp"

namespace tmd::sagas {
namespace {

constexpr Duration kLongestRest{10'000};
constexpr Duration kStampWait{250};

}  // namespace

Retention::Retention(Runtime& runtime, const Catalog& catalog, Duration keep, Time now)
    : runtime_(runtime), catalog_(catalog), keep_(keep) {
  rest(now);
}

void Retention::poll(Time now) {
  if (now < alarm()) return;
  due_ = kNever;
  page_.empty() ? begin_round(now) : erase_page(now);
}

void Retention::begin_round(Time now) {
  if (!runtime_.log_trouble().empty()) return rest(now);
  cutoff_ = now - keep_;
  durable_.reset();
  after_ = {};
  read_page();
}

void Retention::read_page() {
  runtime_.read_finished(after_, cutoff_, guard::kPruneBatch,
                         [this](const Runtime::Records& records, Time now) {
                           if (!records || records->empty()) return rest(now);
                           if (durable_) return take_page(*records, now);
                           runtime_.write({}, [this](Time at) {
                             durable_ = at;
                             read_page();
                           });
                         });
}

void Retention::take_page(const std::vector<xa::SagaRecord>& records, Time now) {
  for (const xa::SagaRecord& record : records) {
    after_ = {record.finished.value_or(now), record.name};
    try {
      const SagaState saga = catalog_.decode(record);
      const std::vector<Step>& steps = saga.definition->steps;
      if (std::ranges::any_of(steps, [&](const Step& step) { return shut(step.place, now); }))
        continue;
      for (const Step& step : steps) {
        if (!step.place.http)
          guards_[step.place.name].push_back(guard_id(record.name, step, saga.id));
      }
    } catch (const xa::LogError& error) {
      runtime_.say(xa::Severity::Warning, error.what());
    }
    page_.push_back(after_);
  }
  erase_page(now);
}

// A resource that has left the config keeps its rows.
void Retention::erase_page(Time now) {
  std::erase_if(guards_, [&](const auto& rows) { return !runtime_.stamped(rows.first); });
  if (guards_.empty()) {
    return runtime_.write({.forgotten = std::exchange(page_, {})}, [this](Time) { read_page(); });
  }
  const auto& [resource, ids] = *guards_.begin();
  if (shut({false, resource}, now)) return abandon_round(now);
  if (runtime_.stamped(resource) <= durable_) {
    due_ = now + kStampWait;
    return;
  }
  runtime_.erase_guards(resource, ids, [this](bool erased, Time at) {
    if (!erased) return abandon_round(at);
    guards_.erase(guards_.begin());
    erase_page(at);
  });
}

// Its sagas wait for a later round. A search for lost sagas would take a pruned one for lost.
bool Retention::shut(const Place& place, Time now) {
  return !place.http && runtime_.stamped(place.name) &&
         (runtime_.unsearched(place.name) || !runtime_.access(place, now).obstacle.empty());
}

void Retention::abandon_round(Time now) {
  page_.clear();
  guards_.clear();
  rest(now);
}

void Retention::rest(Time now) { due_ = now + std::min(keep_ / 2, kLongestRest); }

}  // namespace tmd::sagas
