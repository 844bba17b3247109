#include "tmd/sagas/views.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "xa/tmd.pb.h"
#include "xa/wire.hpp"

namespace tmd::sagas {
namespace {

constexpr int kListPage = 1000;

// A listing's cursor is one of these, and then a name, or else a time and a name.
constexpr char kAmongUnfinished = 'u';
constexpr char kAmongFinished = 'f';

std::int64_t stamp_of(Time time) { return time.time_since_epoch().count(); }

wire::Saga::State state_of(const Saga& saga) {
  if (saga.state().stage == Stage::Completed) return wire::Saga::COMPLETED;
  if (saga.finished()) return wire::Saga::COMPENSATED;
  if (saga.state().parked) return wire::Saga::PARKED;
  return saga.turned() ? wire::Saga::COMPENSATING : wire::Saga::RUNNING;
}

// A step's name needs no escaping.
std::string results_of(const SagaState& saga) {
  std::vector<std::string> members;
  for (std::size_t i = 0; i < saga.results.size(); ++i) {
    if (saga.results[i].empty()) continue;
    members.push_back(fmt::format("\"{}\":{}", saga.definition->steps[i].name, saga.results[i]));
  }
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

void add_timeline(const SagaState& saga, wire::Saga& out) {
  out.mutable_input()->set_text(saga.input);
  out.set_client(xa::utf8(saga.client));
  for (const Event& event : saga.timeline) {
    wire::Saga::Event& entry = *out.add_timeline();
    entry.set_time(stamp_of(event.time));
    entry.set_step(saga.definition->steps[event.step].name);
    entry.set_call(std::string(guard::name_of(event.call)));
    entry.set_what(std::string(event.words()));
    entry.set_detail(xa::utf8(event.detail));
    entry.set_count(event.count);
  }
}

bool wants(const wire::SagaListRequest& request, wire::Saga::State state) {
  if (request.states().empty()) return state < wire::Saga::COMPLETED;
  return std::ranges::count(request.states(), state) > 0;
}

void add_if_wanted(const Scheduler& scheduler, const Saga& saga,
                   const wire::SagaListRequest& request, Time now, wire::SagaListing& page) {
  if (!request.name().empty() && request.name() != saga.definition().name) return;
  if (!wants(request, state_of(saga))) return;
  describe(scheduler, saga, Detail::Summary, now, *page.add_sagas());
}

wire::Response page_of_unfinished(const Scheduler& scheduler, const wire::SagaListRequest& request,
                                  Time now) {
  wire::Response response;
  wire::SagaListing& page = *response.mutable_sagas();
  page.set_now(stamp_of(now));
  if (wants(request, wire::Saga::COMPLETED) || wants(request, wire::Saga::COMPENSATED)) {
    page.set_next(std::string(1, kAmongFinished));
  }
  scheduler.for_each(
      request.after().empty() ? "" : request.after().substr(1), [&](const Saga& saga) {
        add_if_wanted(scheduler, saga, request, now, page);
        if (page.sagas_size() < kListPage) return true;
        page.set_next(kAmongUnfinished + record_name(saga.definition().name, saga.state().key));
        return false;
      });
  return response;
}

wire::Response page_of_finished(const Scheduler& scheduler, const wire::SagaListRequest& request,
                                const Runtime::Records& records, Time now) try {
  if (!records) return response_of({.message = "tmd cannot read its log"});
  wire::Response response;
  wire::SagaListing& page = *response.mutable_sagas();
  page.set_now(stamp_of(now));
  for (const xa::SagaRecord& record : *records) {
    add_if_wanted(scheduler, Saga(scheduler.catalog().decode(record)), request, now, page);
  }
  if (records->size() == kListPage) {
    page.set_next(fmt::format("{}{}/{}", kAmongFinished,
                              stamp_of(records->back().finished.value_or(now)),
                              records->back().name));
  }
  return response;
} catch (const xa::LogError& error) {
  return response_of({.message = error.what()});
}

xa::SagaMark mark_in(const std::string& cursor, Time now) {
  std::int64_t time = 0;
  std::from_chars(cursor.data() + 1, cursor.data() + cursor.size(), time);
  const std::size_t slash = cursor.find('/');
  return {std::clamp(Time(Duration(time)), Time{}, now + std::chrono::years(100)),
          slash == std::string::npos ? "" : cursor.substr(slash + 1)};
}

}  // namespace

void describe(const Scheduler& scheduler, const Saga& saga, Detail detail, Time now,
              wire::Saga& out) {
  const SagaState& state = saga.state();
  out.set_name(saga.definition().name);
  out.set_key(state.key);
  out.set_id(state.id);
  out.set_state(state_of(saga));
  out.set_reason(xa::utf8(state.reason));
  out.set_started(stamp_of(state.started));
  if (detail != Detail::Summary) out.mutable_results()->set_text(results_of(state));
  if (detail == Detail::Timeline) add_timeline(state, out);
  if (state.finished) return out.set_finished(stamp_of(*state.finished));

  if (saga.deadline() != kNever) out.set_deadline(stamp_of(saga.deadline()));
  out.set_step(saga.step().name);
  out.set_call(std::string(guard::name_of(saga.call())));
  out.set_attempts(state.failures);
  out.set_trouble(xa::utf8(scheduler.trouble_of(saga, now)));
  if (saga.wants_call() && state.due > now) out.set_next_attempt(stamp_of(state.due));
}

wire::Response response_of(const Refusal& refusal) {
  wire::Response response;
  wire::SagaRefusal& out = *response.mutable_saga_refusal();
  out.set_kind(static_cast<wire::SagaRefusal::Kind>(refusal.kind));
  out.set_message(xa::utf8(refusal.message));
  out.set_hint(refusal.hint);
  return response;
}

void list(Scheduler& scheduler, Runtime& runtime, const wire::SagaListRequest& request, Time now,
          const std::function<void(const wire::Response&)>& respond) {
  if (!request.after().starts_with(kAmongFinished)) {
    return respond(page_of_unfinished(scheduler, request, now));
  }
  scheduler.flush([&scheduler, &runtime, request, respond](Time flushed) {
    runtime.read_finished(mark_in(request.after(), flushed), kNever, kListPage,
                          [&scheduler, request, respond](const Runtime::Records& records, Time at) {
                            respond(page_of_finished(scheduler, request, records, at));
                          });
  });
}

std::map<std::string, Census> census_of(const Scheduler& scheduler, Time now) {
  std::map<Place, bool> shut;
  std::map<std::string, Census> all;
  for (const auto& [name, definition] : scheduler.settings().definitions) all.try_emplace(name);
  for (const auto& [name, tally] : scheduler.tallies()) all[name].tally = tally;
  scheduler.for_each("", [&](const Saga& saga) {
    Census& census = all[saga.definition().name];
    ++(saga.state().parked ? census.parked : saga.turned() ? census.compensating : census.running);
    census.oldest = std::min(census.oldest, saga.state().started);
    if (saga.state().parked) return true;
    const auto [place, is_new] = shut.try_emplace(saga.step().place);
    if (is_new) place->second = !scheduler.obstacle_at(place->first, now).empty();
    census.held_up += place->second ? 1 : 0;
    return true;
  });
  return all;
}

}  // namespace tmd::sagas
