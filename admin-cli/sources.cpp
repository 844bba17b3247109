#include "admin-cli/sources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "adapters/mysql/url.hpp"
#include "adapters/postgres/url.hpp"

namespace tmd::cli {
namespace {

xa::ResourceConfig resource_at(const std::string& name, const std::string& url) {
  if (postgres::is_url(url)) {
    postgres::check_url(url);
    return {{name, Dialect::PostgreSQL, "public"}, url};
  }
  if (!mysql::is_url(url)) {
    throw xa::Problem("the URL must start with postgresql://, mysql:// or mariadb://");
  }
  const mysql::Endpoint endpoint = mysql::parse_url(url);
  xa::ResourceConfig resource{{name, Dialect::MySQL, endpoint.database}, url};
  const char* password = std::getenv("MYSQL_PWD");
  if (password && !endpoint.password) resource.password = password;
  return resource;
}

}  // namespace

xa::Problem within(std::string_view context, const xa::Problem& problem) {
  return xa::Problem(fmt::format("{}: {}", context, problem.what()), problem.detail(),
                     problem.hint());
}

std::vector<xa::ResourceConfig> read_db_options(const std::vector<std::string>& arguments) {
  std::vector<xa::ResourceConfig> resources;
  for (const std::string& argument : arguments) {
    const std::string name = argument.substr(0, argument.find('='));
    if (name == argument || !xa::is_resource_name(name)) {
      throw xa::Problem("--db takes NAME=URL", "", "NAME is a resource in the daemon's config.");
    }
    try {
      if (std::ranges::any_of(resources, [&](const auto& r) { return r.info.name == name; })) {
        throw xa::Problem("the name is given twice");
      }
      resources.push_back(resource_at(name, argument.substr(name.size() + 1)));
    } catch (const xa::Problem& problem) {
      throw within("--db " + name, problem);
    }
  }
  return resources;
}

daemon::Config config_of(const Sources& sources) {
  try {
    if (sources.empty()) throw xa::Problem("--config or --db is required");
    if (sources.config.empty()) return {.resources = read_db_options(sources.databases)};
    return daemon::load_config(sources.config);
  } catch (const xa::Problem& problem) {
    throw Failure(Exit::Usage, problem);
  }
}

}  // namespace tmd::cli
