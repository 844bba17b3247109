#include "workflows/sagas/records.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <utility>

#include "workflows/sagas/records.pb.h"

namespace tmd::sagas {
namespace {

using StoredDefinition = stored::SagaDefinition;

constexpr std::uint32_t kSagaFormat = 1;
constexpr std::string_view kDefinitionNote = "definition/";

xa::LogError unreadable(const std::string& name) {
  return xa::LogError(fmt::format("the log's record of the saga \"{}\" is unreadable", name),
                      "It is damaged, or a later release of tmd has written it.");
}

void store_work(const Work& work, StoredDefinition::Work& out) {
  for (const Query& query : work.queries) {
    StoredDefinition::Query& entry = *out.add_queries();
    entry.set_sql(query.sql);
    entry.mutable_parameters()->Add(query.parameters.begin(), query.parameters.end());
    if (query.rows) entry.set_rows(*query.rows);
  }
  if (!work.request) return;
  out.set_method(work.request->method);
  out.set_target(work.request->target);
  out.set_body(work.request->body);
}

Work load_work(const StoredDefinition::Work& stored) {
  Work work;
  for (const StoredDefinition::Query& query : stored.queries()) {
    work.queries.push_back({query.sql(),
                            {query.parameters().begin(), query.parameters().end()},
                            query.has_rows() ? std::optional(query.rows()) : std::nullopt});
  }
  if (!stored.method().empty()) work.request = {stored.method(), stored.target(), stored.body()};
  return work;
}

void store_step(const Step& step, StoredDefinition::Step& out) {
  out.set_name(step.name);
  out.set_http(step.place.http);
  out.set_place(step.place.name);
  store_work(step.action, *out.mutable_action());
  store_work(step.compensation, *out.mutable_compensation());
  store_work(step.confirmation, *out.mutable_confirmation());
  out.set_pivot(step.pivot);
  out.set_attempts(step.retry.attempts);
  out.set_first_pause(step.retry.first_pause.count());
  out.set_longest_pause(step.retry.longest_pause.count());
  out.set_timeout(step.timeout.count());
  out.set_has_own_failures(step.fails_on.has_value());
  if (step.fails_on) out.mutable_fails_on()->Add(step.fails_on->begin(), step.fails_on->end());
  out.mutable_pending_on()->Add(step.pending_on.begin(), step.pending_on.end());
}

Step load_step(const StoredDefinition::Step& stored) {
  Step step{.name = stored.name(),
            .place = {stored.http(), stored.place()},
            .action = load_work(stored.action()),
            .compensation = load_work(stored.compensation()),
            .confirmation = load_work(stored.confirmation()),
            .pivot = stored.pivot(),
            .retry = {stored.attempts(), Duration(stored.first_pause()),
                      Duration(stored.longest_pause())},
            .timeout = Duration(stored.timeout()),
            .pending_on = {stored.pending_on().begin(), stored.pending_on().end()}};
  if (stored.has_own_failures()) {
    step.fails_on.emplace(stored.fails_on().begin(), stored.fails_on().end());
  }
  return step;
}

SharedDefinition load_definition(const std::string& note, const std::string& bytes) {
  StoredDefinition stored;
  if (!stored.ParseFromString(bytes) || stored.format() != kSagaFormat || stored.steps().empty()) {
    throw unreadable(note);
  }
  Definition definition{.name = stored.name(), .restricted = stored.restricted()};
  for (const auto& step : stored.steps()) definition.steps.push_back(load_step(step));
  if (stored.has_deadline()) definition.deadline = Duration(stored.deadline());
  for (const auto& entry : stored.input_types())
    definition.input_types[entry.member()] = entry.type();
  return seal(std::move(definition));
}

}  // namespace

std::string digest_of(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), hash.data());
  return fmt::format("{:02x}", fmt::join(std::span(hash).first(hash.size() / 2), ""));
}

std::string encode(const Definition& definition) {
  StoredDefinition out;
  out.set_format(kSagaFormat);
  out.set_name(definition.name);
  for (const Step& step : definition.steps) store_step(step, *out.add_steps());
  if (definition.deadline) out.set_deadline(definition.deadline->count());
  out.set_restricted(definition.restricted);
  for (const auto& [member, type] : definition.input_types) {
    StoredDefinition::InputType& entry = *out.add_input_types();
    entry.set_member(member);
    entry.set_type(type);
  }
  return out.SerializeAsString();
}

xa::SagaRecord encode(const SagaState& saga) {
  stored::Saga out;
  out.set_format(kSagaFormat);
  out.set_definition(saga.definition->digest);
  out.set_id(saga.id);
  out.set_input(saga.input);
  out.set_client(saga.client);
  out.set_started(saga.started.time_since_epoch().count());
  out.set_stage(static_cast<std::uint32_t>(saga.stage));
  out.set_position(static_cast<std::uint32_t>(saga.position));
  out.set_doubt(saga.doubt);
  out.set_parked(saga.parked);
  out.set_hold(static_cast<std::uint32_t>(saga.hold));
  out.set_suspect(saga.suspect);
  out.set_failures(saga.failures);
  out.set_due(saga.due.time_since_epoch().count());
  out.set_trouble(saga.trouble);
  out.set_reason(saga.reason);
  out.set_skipped(saga.skipped);
  out.mutable_results()->Add(saga.results.begin(), saga.results.end());
  for (const Event& event : saga.timeline) {
    stored::Saga::Event& entry = *out.add_timeline();
    entry.set_after_start((event.time - saga.started).count());
    entry.set_kind(static_cast<std::uint32_t>(event.kind));
    entry.set_step(event.step);
    entry.set_call(static_cast<std::uint32_t>(event.call));
    entry.set_count(event.count);
    entry.set_detail(event.detail);
  }
  return {record_name(saga.definition->name, saga.key), out.SerializeAsString(), saga.finished};
}

Catalog::Catalog(const std::map<std::string, std::string>& notes) {
  for (const auto& [name, bytes] : notes) {
    if (!name.starts_with(kDefinitionNote)) continue;
    const SharedDefinition definition = load_definition(name, bytes);
    by_digest_[name.substr(kDefinitionNote.size())] = definition;
  }
}

SagaState Catalog::decode(const xa::SagaRecord& record) const {
  stored::Saga in;
  if (!in.ParseFromString(record.body) || in.format() != kSagaFormat) throw unreadable(record.name);
  const auto known = by_digest_.find(in.definition());
  const std::size_t steps = known == by_digest_.end() ? 0 : known->second->steps.size();
  const auto last = [](auto value) { return static_cast<std::uint32_t>(value); };
  if (in.position() >= steps || std::size(in.results()) != static_cast<int>(steps) ||
      in.stage() > last(Stage::Compensated) || in.hold() > last(Hold::DatabaseReplaced)) {
    throw unreadable(record.name);
  }
  SagaState saga{.definition = known->second,
                 .key = record.name.substr(record.name.find('/') + 1),
                 .id = in.id(),
                 .input = in.input(),
                 .client = in.client(),
                 .started = Time(Duration(in.started())),
                 .finished = record.finished,
                 .stage = static_cast<Stage>(in.stage()),
                 .position = in.position(),
                 .doubt = in.doubt(),
                 .parked = in.parked(),
                 .hold = static_cast<Hold>(in.hold()),
                 .suspect = in.suspect(),
                 .failures = in.failures(),
                 .due = Time(Duration(in.due())),
                 .trouble = in.trouble(),
                 .reason = in.reason(),
                 .skipped = in.skipped(),
                 .results = {in.results().begin(), in.results().end()}};
  for (const stored::Saga::Event& event : in.timeline()) {
    if (event.step() >= steps || event.call() > last(Call::Fence)) throw unreadable(record.name);
    saga.timeline.push_back({saga.started + Duration(event.after_start()),
                             static_cast<Event::Kind>(event.kind()),
                             static_cast<std::uint8_t>(event.step()),
                             static_cast<Call>(event.call()), event.count(), event.detail()});
  }
  return saga;
}

void Catalog::keep(const SharedDefinition& definition, xa::SagaChanges& changes) {
  if (!by_digest_.try_emplace(definition->digest, definition).second) return;
  changes.notes[std::string(kDefinitionNote) + definition->digest] = encode(*definition);
}

Legacy::Legacy(xa::LogState& state)
    : log(state.id), catalog(state.saga_notes), notes(std::move(state.saga_notes)) {
  for (xa::SagaRecord& record : std::exchange(state.sagas, {})) {
    unfinished.push_back(catalog.decode(std::exchange(record, {})));
  }
  for (const auto& [name, id] : notes) {
    if (name.starts_with(kLostNote) && !id.empty()) lost[name.substr(kLostNote.size())] = id;
  }
  std::ranges::sort(unfinished, {}, &SagaState::started);
}

}  // namespace tmd::sagas
