#include "tmd/sagas/config_steps.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tmd/workflows/call_settings.hpp"
#include "workflows/sagas/sql_text.hpp"
#include "workflows/sagas/values.hpp"

namespace tmd::sagas {
namespace {

using settings::Section;
using Shape = Section::Shape;

constexpr auto kStepKeys = std::to_array<std::string_view>(
    {"name", "resource", "service", "action", "compensation", "confirm", "pivot", "timeout_ms"});
constexpr auto kStatusKeys = std::to_array<std::string_view>({"fails_on", "pending_on"});
constexpr auto kQueryKeys = std::to_array<std::string_view>({"sql", "rows"});
constexpr auto kRequestKeys = std::to_array<std::string_view>({"request", "body"});
constexpr auto kMethods =
    std::to_array<std::string_view>({"GET", "POST", "PUT", "PATCH", "DELETE"});
constexpr auto kSagaValues =
    std::to_array<std::string_view>({"saga.name", "saga.key", "saga.id", "saga.input"});

constexpr std::chrono::seconds kSqlTimeout{30};

std::vector<Query> queries_at(const Section& section, std::string_view key, Dialect dialect) {
  const std::optional<std::string> text = section.script(key);
  if (!text) section.refuse(key, "is missing");
  return section.blaming(key, [&] { return read_queries(*text, dialect); });
}

Work read_sql(const Section& step, std::string_view key, Dialect dialect) {
  if (step.shape(key) != Shape::Table && step.shape(key) != Shape::List) {
    return {queries_at(step, key, dialect)};
  }
  Work work;
  for (const Section& part : step.shape(key) == Shape::List
                                 ? step.sections(key)
                                 : std::vector{step.section(key).value()}) {
    part.allow_only(kQueryKeys);
    const char* rule = "must be a whole number, from 0";
    const std::optional<std::int64_t> rows = part.number("rows", rule);
    if (rows.value_or(0) < 0) part.refuse("rows", rule);
    for (Query& query : queries_at(part, "sql", dialect)) {
      query.rows = rows;
      work.queries.push_back(std::move(query));
    }
  }
  return work;
}

Request request_at(const Section& section, std::string_view key) {
  const std::string line = section.text(key).value_or("");
  const std::size_t space = std::min(line.find(' '), line.size());
  Request request{line.substr(0, space), line.substr(std::min(space + 1, line.size()))};
  const auto unfit = [](char c) { return c <= ' ' || c > '~' || c == '#'; };
  if (std::ranges::count(kMethods, request.method) == 0 || !request.target.starts_with('/') ||
      std::ranges::any_of(request.target, unfit)) {
    section.refuse(key, "must be a method and a path, such as \"POST /charges/{booking}\"",
                   fmt::format("The methods are {}.", fmt::join(kMethods, ", ")));
  }
  if (std::ranges::count(request.target, '{') != std::ssize(references_in_text(request.target))) {
    section.refuse(key, "has braces that hold no value's name");
  }
  return request;
}

Work read_request(const Section& step, std::string_view key) {
  if (step.shape(key) != Shape::Table) return {.request = request_at(step, key)};
  const Section table = step.section(key).value();
  table.allow_only(kRequestKeys);
  Request request = request_at(table, "request");
  if (const std::optional<std::string> body = table.script("body")) {
    if (request.method == "GET") table.refuse("body", "a GET has none");
    request.body = table.blaming("body", [&] { return Json::parse(*body).str(); });
  }
  return {.request = std::move(request)};
}

Place read_place(const Section& step, const Places& places) {
  const std::optional<std::string> resource = step.text("resource");
  const std::optional<std::string> service = step.text("service");
  if (resource.has_value() == service.has_value()) {
    step.refuse("resource", "a step needs either a resource or a service");
  }
  if (service && !places.services.contains(*service)) {
    step.refuse("service", "there is no such service", "Add a table [services.NAME] with a url.");
  }
  if (resource && !places.resources.contains(*resource)) {
    step.refuse("resource", "must name a PostgreSQL or MySQL resource that has tmd's tables");
  }
  return {service.has_value(), service.value_or(resource.value_or(""))};
}

void read_statuses(const Section& section, Step& step) {
  step.fails_on = section.numbers("fails_on", 300, 599);
  step.pending_on = section.numbers("pending_on", 200, 599).value_or(std::set<int>{});
  for (const int status : step.fails_on.value_or(std::set<int>{})) {
    if (step.pending_on.contains(status)) section.refuse("pending_on", "overlaps with fails_on");
  }
}

Step read_step(const Section& section, const Section& saga, const Places& places) {
  section.allow_only(section.text("service")
                         ? settings::joined({kStepKeys, daemon::kRetryKeys, kStatusKeys})
                         : settings::joined({kStepKeys, daemon::kRetryKeys}));
  Step step{.name = section.text("name").value_or(""),
            .place = read_place(section, places),
            .pivot = section.flag("pivot").value_or(false),
            .retry = daemon::read_retry_policy(section, daemon::read_retry_policy(saga))};
  if (!is_name(step.name) || step.name.find('-') != std::string::npos) {
    section.refuse("name",
                   fmt::format("must be 1 to {} ASCII letters, digits and underscores", kMaxName));
  }
  const Duration usual =
      step.place.http ? places.services.at(step.place.name).options.timeout : kSqlTimeout;
  step.timeout = daemon::read_timeout(section, daemon::read_timeout(saga, usual));
  read_statuses(section, step);

  const auto work = [&](std::string_view key) {
    if (section.shape(key) == Shape::Missing) return Work();
    if (step.place.http) return read_request(section, key);
    return read_sql(section, key, places.resources.at(step.place.name).owner.info.dialect);
  };
  step.action = work("action");
  if (step.action.empty()) section.refuse("action", "is missing");
  const bool waived =
      section.shape("compensation") == Shape::Flag && !section.flag("compensation").value_or(false);
  if (!waived) step.compensation = work("compensation");
  step.confirmation = work("confirm");
  return step;
}

// A last step that cannot be undone is the pivot, unless there is an earlier one.
void check_order(std::vector<Step>& steps, const std::vector<Section>& sections) {
  bool passed_pivot = false;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    Step& step = steps[i];
    if (step.pivot && passed_pivot) sections[i].refuse("pivot", "an earlier step is the pivot");
    if (!passed_pivot && i + 1 == steps.size() && step.compensation.empty()) step.pivot = true;
    passed_pivot = passed_pivot || step.pivot;
    if (passed_pivot && !step.compensation.empty()) {
      sections[i].refuse("compensation", "would never run: from the pivot on, nothing is undone",
                         "Put this step before the pivot.");
    }
    if (!passed_pivot && sections[i].shape("compensation") == Shape::Missing) {
      sections[i].refuse("compensation", "is missing, and a later step may fail",
                         "Write compensation = false if there is nothing to undo, or pivot = true "
                         "if the saga must go on once this step is done.");
    }
  }
}

void check_references(const Section& section, std::string_view key, const Work& work,
                      std::span<const Step> done) {
  for (const Reference& reference : references_in(work)) {
    if (is_input(reference) || std::ranges::count(kSagaValues, reference) > 0 ||
        std::ranges::count(done, step_of(reference), &Step::name) > 0) {
      continue;
    }
    section.refuse(key, fmt::format("\"{}\" is not known by the time this runs", reference),
                   fmt::format("Beside the input and the steps that are done, there are {}.",
                               fmt::join(kSagaValues, ", ")));
  }
}

}  // namespace

std::vector<Step> read_steps(const Section& saga, const Places& places) {
  const std::vector<Section> sections = saga.sections("steps");
  if (sections.empty() || sections.size() > kMaxSteps) {
    saga.refuse("steps", fmt::format("a saga has 1 to {} steps", kMaxSteps));
  }
  std::vector<Step> steps;
  for (const Section& section : sections) {
    Step step = read_step(section, saga, places);
    if (std::ranges::count(steps, step.name, &Step::name) > 0) {
      section.refuse("name", "an earlier step has it");
    }
    steps.push_back(std::move(step));
  }
  check_order(steps, sections);
  const std::span<const Step> all(steps);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    check_references(sections[i], "action", steps[i].action, all.first(i));
    check_references(sections[i], "compensation", steps[i].compensation, all.first(i + 1));
    check_references(sections[i], "confirm", steps[i].confirmation, all);
  }
  return steps;
}

}  // namespace tmd::sagas
