// tmd/config.hpp: the daemon's config file. docs/configuration.md describes each key.
//
// Invariant: no error shows a password.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "xa/resource.hpp"
#include "xa/time.hpp"

namespace tmd::daemon {

struct Config {
  std::string socket = "/run/tmd/tmd.sock";
  std::filesystem::path data_dir = "/var/lib/tmd";
  xa::Duration scan_interval = std::chrono::milliseconds(500);
  xa::Duration retention = std::chrono::hours(1);
  bool overlap = true;
  std::string log_level = "info";
  std::vector<xa::ResourceConfig> resources;  // at least one, sorted by name
};

// Reads the password files too. Throws xa::Problem, which names the file, the line and the key.
Config load_config(const std::filesystem::path& file);

}  // namespace tmd::daemon
