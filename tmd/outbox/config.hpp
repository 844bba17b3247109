// tmd/outbox/config.hpp: the [outbox.NAME] tables of the config. docs/outbox.md describes each key.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "settings/section.hpp"
#include "workflows/outbox/route.hpp"
#include "xa/work.hpp"

namespace tmd::outbox {

// Sorted by name. Throws xa::Problem.
std::vector<Route> read_routes(const settings::Section& top, const xa::WorkLogins& logins);

// What the routes need in that database.
std::vector<xa::WorkTable> tables_in(const xa::ResourceInfo& resource,
                                     const std::vector<Route>& routes);

}  // namespace tmd::outbox
