#include "workflows/sagas/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "adapters/http/caller.hpp"
#include "xa/problem.hpp"

namespace tmd::sagas {
namespace {

constexpr std::string_view kStepsPrefix = "steps.";
constexpr std::size_t kMaxUrlPart = 2000;

bool is_name_start(char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_name_part(char c) { return is_name_start(c) || (c >= '0' && c <= '9'); }

// The reference in the braces with which the text starts. Other braces are just text.
std::string_view braced(std::string_view text) {
  if (!text.starts_with('{')) return {};
  const std::size_t length = reference_length(text.substr(1));
  return text.substr(1 + length).starts_with('}') ? text.substr(1, length) : std::string_view();
}

std::string substitute(std::string_view text,
                       const std::function<std::string(const Reference&)>& value_of) {
  std::string filled;
  while (!text.empty()) {
    const std::string_view reference = braced(text);
    filled += reference.empty() ? std::string(1, text[0]) : value_of(Reference(reference));
    text.remove_prefix(reference.empty() ? 1 : reference.size() + 2);
  }
  return filled;
}

void add_references(const Json& body, std::vector<Reference>& references) {
  std::ranges::move(references_in_text(body.text), std::back_inserter(references));
  for (const Json::Member& member : body.members) add_references(member.value, references);
}

}  // namespace

std::size_t reference_length(std::string_view text) {
  if (text.empty() || !is_name_start(text[0])) return 0;
  std::size_t length = 1;
  const auto part_at = [&](std::size_t at) { return at < text.size() && is_name_part(text[at]); };
  while (part_at(length) || (part_at(length + 1) && text[length] == '.')) ++length;
  return length;
}

bool is_input(const Reference& reference) {
  return !reference.starts_with(kStepsPrefix) && !reference.starts_with("saga.");
}

std::string step_of(const Reference& reference) {
  if (!reference.starts_with(kStepsPrefix)) return {};
  const std::string rest = reference.substr(kStepsPrefix.size());
  return rest.substr(0, rest.find('.'));
}

std::vector<Reference> references_in(const Work& work) {
  std::vector<Reference> references;
  if (work.request) {
    references = references_in_text(work.request->target);
    if (!work.request->body.empty()) add_references(Json::parse(work.request->body), references);
  }
  for (const Query& query : work.queries) {
    references.insert(references.end(), query.parameters.begin(), query.parameters.end());
  }
  return references;
}

std::vector<Reference> references_in_text(std::string_view text) {
  std::vector<Reference> references;
  substitute(text, [&](const Reference& reference) { return references.emplace_back(reference); });
  return references;
}

Values::Values(const std::string& name, const std::string& key, const std::string& id, Json input) {
  all_["input"] = std::move(input);
  Json& saga = all_["saga"] = Json::object();
  saga["id"] = Json::string(id);
  saga["key"] = Json::string(key);
  saga["name"] = Json::string(name);
  all_["steps"] = Json::object();
}

void Values::set_result(const std::string& step, Json result) {
  all_["steps"][step] = std::move(result);
}

const Json* Values::find(const Reference& reference) const {
  const Json* value = all_.find("input");
  if (reference == "saga.input") return value;
  if (!is_input(reference)) value = &all_;
  for (std::string_view rest = reference; value != nullptr && !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find('.'));
    value = value->find(name);
    rest.remove_prefix(std::min(rest.size(), name.size() + 1));
  }
  return value;
}

const Json& Values::get(const Reference& reference) const {
  if (const Json* value = find(reference)) return *value;
  throw xa::Problem(fmt::format("there is no value for \"{}\"", reference));
}

const std::string& Values::part_of_url(const Reference& reference) const {
  const std::string& text = get(reference).text;
  if (text.find_first_not_of('.') != std::string::npos && text.size() <= kMaxUrlPart) return text;
  throw xa::Problem(
      fmt::format("\"{}\" goes into a URL, so it must be a number, true, false, or a string of 1 "
                  "to {} bytes that is not only dots",
                  reference, kMaxUrlPart));
}

std::string Values::fill_url(std::string_view target) const {
  return substitute(target, [this](const Reference& reference) {
    return http::percent_encoded(part_of_url(reference));
  });
}

Json Values::fill(Json body) const {
  for (Json::Member& member : body.members) member.value = fill(std::move(member.value));
  if (body.kind != Json::Kind::String) return body;
  const std::string_view whole = braced(body.text);
  if (!whole.empty() && whole.size() + 2 == body.text.size()) return get(Reference(whole));
  return Json::string(substitute(body.text, [this](const Reference& reference) {
    const Json& value = get(reference);
    return value.kind == Json::Kind::String ? value.text : value.str();
  }));
}

}  // namespace tmd::sagas
