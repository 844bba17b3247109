// client/c/tx/profile.hpp: the application's own file of resources, which tx_open() reads.
// docs/xopen.md describes each key. Nothing in it comes from the daemon.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include <tmd/client.hpp>

#include "client/c/tx/link.hpp"

namespace tmd::c {

struct Profile {
  std::string socket = "/run/tmd/tmd.sock";
  ClientOptions client;
  xa::Duration default_timeout = std::chrono::hours(24);  // what a timeout of 0 stands for
  bool reconnect = true;
  std::map<std::string, std::unique_ptr<Link>> links;  // not connected yet
};

// Throws xa::Problem, which names the file, line and key, and never shows a password.
Profile load_profile(const std::filesystem::path& file);

}  // namespace tmd::c
