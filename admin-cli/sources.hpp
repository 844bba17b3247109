// admin-cli/sources.hpp: databases named on the command line, by --db or by a daemon's config.
#pragma once

#include <string>
#include <vector>

#include "admin-cli/dba.hpp"
#include "tmd/config.hpp"

namespace tmd::cli {

xa::Problem within(std::string_view context, const xa::Problem& problem);

// From NAME=URL, each with the defaults of a config file. Throws xa::Problem.
std::vector<xa::ResourceConfig> read_db_options(const std::vector<std::string>& arguments);

// With at least one resource. Throws a Failure with Exit::Usage.
daemon::Config config_of(const Sources& sources);

inline std::vector<xa::ResourceConfig> resources_of(const Sources& sources) {
  return config_of(sources).resources;
}

}  // namespace tmd::cli
