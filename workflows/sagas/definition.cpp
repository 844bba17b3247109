#include "workflows/sagas/definition.hpp"

#include <algorithm>

#include "workflows/sagas/records.hpp"
#include "workflows/sagas/values.hpp"

namespace tmd::sagas {
namespace {

void note_needs(const Work& work, Definition& definition) {
  for (const Reference& reference : references_in(work)) {
    if (is_input(reference)) definition.inputs.insert(reference);
    const auto source = std::ranges::find(definition.steps, step_of(reference), &Step::name);
    if (source != definition.steps.end()) {
      definition.results[source - definition.steps.begin()].insert(reference);
    }
  }
  if (!work.request) return;
  for (const Reference& reference : references_in_text(work.request->target)) {
    if (is_input(reference) || reference == "saga.key") definition.url_inputs.insert(reference);
  }
}

}  // namespace

bool is_name(std::string_view name) {
  return xa::is_resource_name(name) && name.size() <= kMaxName;
}

SharedDefinition seal(Definition definition) {
  const std::vector<Step>& steps = definition.steps;
  definition.digest = digest_of(encode(definition));
  definition.point_of_no_return =
      std::ranges::find(steps.begin(), steps.end() - 1, true, &Step::pivot) - steps.begin();
  definition.results.resize(steps.size());
  for (const Step& step : steps) {
    for (const Work* work : {&step.action, &step.compensation, &step.confirmation}) {
      note_needs(*work, definition);
    }
  }
  return std::make_shared<const Definition>(std::move(definition));
}

}  // namespace tmd::sagas
