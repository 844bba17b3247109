// workflows/sagas/values.hpp: what a step's SQL, URL and body can refer to.
//
//   seat, customer.id, items.0   in the input
//   steps.flight.id              in the result of the step "flight"
//   saga.name, saga.key, saga.id, saga.input
//
// Invariant: a value is only ever a parameter, a JSON value, or one percent-encoded part of a URL.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "workflows/sagas/definition.hpp"
#include "workflows/sagas/json.hpp"

namespace tmd::sagas {

// The length of the reference with which the text starts, or 0.
std::size_t reference_length(std::string_view text);

bool is_input(const Reference& reference);
std::string step_of(const Reference& reference);  // empty unless it is to a result

std::vector<Reference> references_in(const Work& work);
std::vector<Reference> references_in_text(std::string_view text);

// What one saga knows. Whatever takes a reference throws xa::Problem if there is no such value.
class Values {
 public:
  Values(const std::string& name, const std::string& key, const std::string& id, Json input);

  void set_result(const std::string& step, Json result);

  const Json* find(const Reference& reference) const;
  const Json& get(const Reference& reference) const;

  // Not yet encoded. It also throws for a value that would change which path the URL names.
  const std::string& part_of_url(const Reference& reference) const;

  std::string fill_url(std::string_view target) const;

  // A string that is just one reference becomes that value, whatever its kind.
  Json fill(Json body) const;

 private:
  Json all_ = Json::object();
};

}  // namespace tmd::sagas
