// workflows/sagas/calls_http.cpp: a step at a service.
#include <fmt/format.h>

#include "workflows/sagas/calls.hpp"

namespace tmd::sagas {
namespace {

using workflows::Attempt;

// The other refusals may be about this attempt alone: 409 also means that an earlier one with the
// same key is still under way.
const std::set<int> kFinalRefusals{400, 402, 422};

// Of a reply that is too long, only the members that the steps use.
std::string result_in(const Errand& errand, const std::string& body) try {
  Json reply = Json::parse(body);
  if (std::string whole = reply.str(); whole.size() <= kMaxResult) return whole;
  const std::set<Reference>& needs = errand.definition->results[errand.position];
  std::erase_if(reply.members, [&](const Json::Member& member) {
    const std::string name = fmt::format("steps.{}.{}", errand.step().name, member.name);
    const auto below = needs.lower_bound(name + '.');
    return !needs.contains(name) && (below == needs.end() || !below->starts_with(name + '.'));
  });
  std::string needed = reply.str();
  return reply.members.empty() || needed.size() > kMaxResult ? "" : needed;
} catch (const xa::Problem&) {
  return {};
}

StepResult::Kind meaning_of(const Attempt& attempt, const Step& step) {
  using Kind = StepResult::Kind;
  if (step.pending_on.contains(attempt.status)) return Kind::Pending;
  if (attempt.done()) return Kind::Done;
  if (step.fails_on.value_or(kFinalRefusals).contains(attempt.status)) return Kind::Refused;
  if (attempt.result == Attempt::Result::Unanswered || attempt.status >= 500 || attempt.resent) {
    return Kind::Unknown;
  }
  if (attempt.result == Attempt::Result::Refused && !step.fails_on) return Kind::Rejected;

  // A redirect is also how a service may answer a POST that it has carried out.
  return attempt.status / 100 == 3 ? Kind::Unknown : Kind::Failed;
}

}  // namespace

workflows::HttpRequest http_request(const Errand& errand, const std::string& base_url) {
  const Step& step = errand.step();
  const Request& request = step.work(errand.call).request.value();
  const Values values = errand.values();
  const std::string call(guard::name_of(errand.call));
  return {.method = request.method,
          .url = base_url + values.fill_url(request.target),
          .idempotency_key = fmt::format("{}.{}.{}", errand.id, step.name, call),
          .labels = {{"saga", errand.definition->name},
                     {"key", errand.key},
                     {"step", step.name},
                     {"call", call}},
          .body = request.method == "GET" ? ""
                  : request.body.empty()  ? errand.input
                                          : values.fill(Json::parse(request.body)).str()};
}

StepResult read_http_answer(const Errand& errand, const Attempt& attempt) {
  StepResult result{meaning_of(attempt, errand.step()), attempt.detail, "", attempt.retry_after};
  if (result.kind != StepResult::Kind::Done || errand.call != Call::Action) return result;
  result.output = result_in(errand, attempt.output);

  // The saga stays at this step, where a retry or an operator can still supply the value.
  Values values = errand.values();
  if (!result.output.empty()) values.set_result(errand.step().name, Json::parse(result.output));
  for (const Reference& needed : errand.definition->results[errand.position]) {
    if (values.find(needed)) continue;
    return {StepResult::Kind::Unknown, fmt::format("its answer has no value for \"{}\"", needed)};
  }
  return result;
}

}  // namespace tmd::sagas
