// settings/resources.hpp: the tables [resources.NAME], as far as the daemon's config and a TX
// program's have them in common. Everything here throws xa::Problem.
#pragma once

#include <map>
#include <string>

#include "settings/section.hpp"
#include "xa/resource.hpp"

namespace tmd::settings {

// At least one.
std::map<std::string, Section> resource_sections(const Section& top);

// The URL, unchecked, and the password.
xa::ResourceConfig read_login(const Section& section);

bool is_switch(const Section& section);

// Refuses any key that is neither a switch's nor one of `more`.
xa::SwitchConfig read_switch(const Section& section, Section::Words more = {});

}  // namespace tmd::settings
