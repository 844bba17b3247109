// admin-cli/audited_options.hpp: the options that each audited command has.
#pragma once

#include <CLI/CLI.hpp>

#include "admin-cli/operate.hpp"

namespace tmd::cli {

inline CLI::App* add_audited(CLI::App& app, const char* name, const char* purpose,
                             OperateOptions& options) {
  CLI::App* command = app.add_subcommand(name, purpose);
  command->add_option("--reason", options.reason, "Why, for the audit trail")->required();
  command->add_flag("--yes", options.yes, "Do not ask for confirmation");
  return command;
}

}  // namespace tmd::cli
