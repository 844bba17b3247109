// admin-cli/dba.hpp: the commands that look into the databases.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "admin-cli/commands.hpp"

namespace tmd::cli {

// Where the databases are, for a command that does without the daemon.
struct Sources {
  std::string config;
  std::vector<std::string> databases;  // NAME=URL

  bool empty() const { return config.empty() && databases.empty(); }
};

struct SetupOptions {
  Sources sources;
  std::string resource;
  std::string account;
  std::vector<std::string> applications;
  bool remove = false;
};

struct RescueOptions {
  Sources sources;
  bool all_named = false;
  std::string log;
  std::vector<std::string> commit;
  std::vector<std::string> abort;
  bool apply = false;
  bool force = false;
  bool yes = false;
  std::string reason;
  std::string audit_file = "tmd-rescue.jsonl";
};

// For every table if `table` is empty.
void blockers(const GlobalOptions& global, const std::string& table);

// For ever if `frames` is 0.
void top(const GlobalOptions& global, std::chrono::milliseconds interval, unsigned frames);

// Asks the daemon if there are no sources.
void doctor(const GlobalOptions& global, const Sources& sources);

void setup(const GlobalOptions& global, const SetupOptions& options);
void rescue(const GlobalOptions& global, const RescueOptions& options);

}  // namespace tmd::cli
