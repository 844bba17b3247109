// tmd/sagas/config.hpp: the [sagas.NAME] and [services.NAME] tables of the config. docs/sagas.md
// describes each key.
#pragma once

#include <map>
#include <set>
#include <string>

#include "settings/section.hpp"
#include "workflows/http.hpp"
#include "workflows/sagas/definition.hpp"
#include "xa/work.hpp"

namespace tmd::sagas {

// Where HTTP steps go.
struct HttpService {
  std::string url;  // without a slash at its end
  workflows::HttpOptions options;
  std::size_t connections = 16;

  friend bool operator==(const HttpService&, const HttpService&) = default;
};

struct Config {
  Settings settings;
  std::map<std::string, HttpService> services;

  // Those on which a saga has a step.
  std::set<std::string> resources() const;
};

bool operator==(const Config& one, const Config& other);

// Throws xa::Problem.
Config read_config(const settings::Section& top, const xa::WorkLogins& logins);

}  // namespace tmd::sagas
