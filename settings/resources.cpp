#include "settings/resources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "adapters/xopen/manager.hpp"

namespace tmd::settings {
namespace {

using namespace std::string_view_literals;

constexpr std::array kSwitchKeys{"library"sv, "symbol"sv, "open"sv, "open_file"sv, "close"sv};

std::string checked_info(const Section& section, std::string_view key,
                         const std::optional<std::string>& text) {
  if (text) section.blaming(key, [&] { xopen::check_info(*text); });
  return text.value_or("");
}

}  // namespace

std::map<std::string, Section> resource_sections(const Section& top) {
  const std::optional<Section> all = top.section("resources");
  if (!all || all->keys().empty()) {
    top.refuse("resources", "there are none", "Add a table [resources.NAME] with a url.");
  }
  std::map<std::string, Section> sections;
  for (const std::string& name : all->keys()) {
    if (!xa::is_resource_name(name)) {
      all->refuse(name, "invalid resource name",
                  fmt::format("A name has 1 to {} ASCII letters, digits, underscores and hyphens.",
                              xa::kMaxResourceName));
    }
    sections.emplace(name, all->section(name).value());
  }
  return sections;
}

xa::ResourceConfig read_login(const Section& section) {
  return {.url = section.required_text("url"), .password = section.secret("password_file")};
}

bool is_switch(const Section& section) {
  return !section.text("url") && std::ranges::any_of(section.keys(), [](const std::string& key) {
    return std::ranges::count(kSwitchKeys, key) > 0;
  });
}

xa::SwitchConfig read_switch(const Section& section, Section::Words more) {
  section.allow_only(joined({kSwitchKeys, more}));

  xa::SwitchConfig config{section.required_text("library"), section.required_text("symbol")};

  // A bare name is left to the dynamic linker's search.
  if (config.library.find('/') != std::string::npos) {
    config.library = section.path("library").value();
  }
  config.open = checked_info(section, "open", section.text("open"));
  if (const std::optional<std::string> secret = section.secret("open_file")) {
    if (!config.open.empty()) section.refuse("open_file", "cannot be set together with open");
    config.open = checked_info(section, "open_file", secret);
  }
  config.close = checked_info(section, "close", section.text("close"));
  return config;
}

}  // namespace tmd::settings
