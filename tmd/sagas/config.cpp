#include "tmd/sagas/config.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/http/caller.hpp"
#include "tmd/sagas/config_steps.hpp"
#include "tmd/workflows/call_settings.hpp"
#include "workflows/sagas/values.hpp"

namespace tmd::sagas {
namespace {

using settings::Section;

constexpr auto kServiceKeys = std::to_array<std::string_view>({"url", "connections"});
constexpr auto kSagaKeys = std::to_array<std::string_view>(
    {"steps", "input", "deadline_seconds", "timeout_ms", "users", "certificates"});

constexpr std::int64_t kMaxServiceConnections = 256;

std::map<std::string, Section> named_sections(const Section& top, std::string_view key) {
  std::map<std::string, Section> sections;
  const std::optional<Section> all = top.section(key);
  if (!all) return sections;
  for (const std::string& name : all->keys()) {
    if (!is_name(name)) {
      all->refuse(name, "invalid name",
                  fmt::format("A name has 1 to {} ASCII letters, digits, underscores and hyphens.",
                              kMaxName));
    }
    sections.emplace(name, all->section(name).value());
  }
  return sections;
}

HttpService read_service(const Section& section) {
  section.allow_only(settings::joined({kServiceKeys, daemon::kHttpCallKeys, daemon::kPeerTlsKeys}));
  HttpService service{section.required_text("url"), daemon::read_http_options(section)};
  section.blaming("url", [&] { http::check_url(service.url); });
  if (service.url.find_first_of("?#") != std::string::npos) {
    section.refuse("url", "must have no query, because a step's path is added to it");
  }
  while (service.url.ends_with('/')) service.url.pop_back();
  service.connections =
      section.count("connections", kMaxServiceConnections).value_or(service.connections);
  return service;
}

// A table stands for an object of the input, and gives the types of its members.
void read_input_types(const Section& table, const std::string& prefix, Definition& definition) {
  for (const std::string& key : table.keys()) {
    const Reference member = prefix + key;
    if (reference_length(member) != member.size() || !is_input(member)) {
      table.refuse(key, "no step can refer to a member of this name");
    }
    if (table.shape(key) == Section::Shape::Table) {
      read_input_types(table.section(key).value(), member + '.', definition);
    } else {
      definition.input_types[member] = table.choice(key, kJsonTypes).value_or("");
    }
  }
}

Definition read_definition(const std::string& name, const Section& section, const Places& places) {
  section.allow_only(settings::joined({kSagaKeys, daemon::kRetryKeys}));
  Definition definition{.name = name,
                        .steps = read_steps(section, places),
                        .restricted = section.names("users") || section.names("certificates")};
  if (const auto seconds = section.count("deadline_seconds", settings::kTenYearsInSeconds)) {
    definition.deadline = std::chrono::seconds(*seconds);
  }
  if (const auto input = section.section("input")) read_input_types(*input, "", definition);
  return definition;
}

}  // namespace

std::set<std::string> Config::resources() const {
  std::set<std::string> names;
  for (const auto& [name, definition] : settings.definitions) {
    for (const Step& step : definition->steps) {
      if (!step.place.http) names.insert(step.place.name);
    }
  }
  return names;
}

bool operator==(const Config& one, const Config& other) {
  const auto digest = [](const auto& entry) { return entry.second->digest; };
  return std::ranges::equal(one.settings.definitions, other.settings.definitions, {}, digest,
                            digest) &&
         one.settings.retention == other.settings.retention &&
         one.settings.most_unfinished == other.settings.most_unfinished &&
         one.settings.most_input_bytes == other.settings.most_input_bytes &&
         one.services == other.services;
}

Config read_config(const Section& top, const xa::WorkLogins& logins) {
  Config config;
  if (const auto seconds = top.count("saga_retention_seconds", settings::kTenYearsInSeconds)) {
    config.settings.retention = std::chrono::seconds(*seconds);
  }
  for (const auto& [name, section] : named_sections(top, "services")) {
    config.services[name] = read_service(section);
  }
  for (const auto& [name, section] : named_sections(top, "sagas")) {
    config.settings.definitions[name] =
        seal(read_definition(name, section, {logins, config.services}));
  }
  return config;
}

}  // namespace tmd::sagas
