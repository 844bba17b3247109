// admin-cli/dba_options.hpp: the command line of the commands in dba.hpp.
#pragma once

#include <CLI/CLI.hpp>

#include "admin-cli/dba.hpp"

namespace tmd::cli {

inline void add_sources(CLI::App& command, Sources& sources) {
  CLI::Option* config =
      command.add_option("--config", sources.config, "The daemon's config")->type_name("FILE");
  command.add_option("--db", sources.databases, "A resource and its URL; repeat it for each")
      ->type_name("NAME=URL")
      ->allow_extra_args(false)
      ->excludes(config);
}

inline void add_blockers(CLI::App& app, const GlobalOptions& global) {
  const auto table = std::make_shared<std::string>();
  CLI::App* command =
      app.add_subcommand("blockers", "Show who holds locks, who waits, why, and what to do");
  command->add_option("--table", *table, "Only this table")->type_name("[SCHEMA.]NAME");
  command->callback([&global, table] { blockers(global, *table); });
}

inline void add_top(CLI::App& app, const GlobalOptions& global) {
  const auto seconds = std::make_shared<double>(2);
  const auto frames = std::make_shared<unsigned>(0);
  CLI::App* command = app.add_subcommand("top", "Watch rates, old transactions and lock waits");
  command->add_option("--interval", *seconds, "Between views, from 0.1 to 3600")
      ->type_name("SECONDS")
      ->capture_default_str();
  command->add_option("--count", *frames, "Stop after this many views")->type_name("N");
  command->callback([&global, seconds, frames] {
    const bool in_range = *seconds >= 0.1 && *seconds <= 3600;
    if (!in_range) throw CLI::ValidationError("--interval must be from 0.1 to 3600 seconds");
    top(global,
        std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(*seconds)),
        *frames);
  });
}

inline void add_doctor(CLI::App& app, const GlobalOptions& global) {
  const auto sources = std::make_shared<Sources>();
  CLI::App* command =
      app.add_subcommand("doctor", "Check each database's settings, grants and tables");
  add_sources(*command, *sources);
  command->footer("Without --config or --db, the daemon makes the checks.");
  command->callback([&global, sources] { doctor(global, *sources); });
}

inline void add_setup(CLI::App& app, const GlobalOptions& global) {
  const auto options = std::make_shared<SetupOptions>();
  CLI::App* command = app.add_subcommand("setup", "Print the SQL that prepares a database for tmd");
  command->add_option("RESOURCE", options->resource, "Only this one");
  add_sources(*command, options->sources);
  command->add_option("--application", options->applications, "An application's account; repeat it")
      ->type_name("NAME[@HOST]")
      ->allow_extra_args(false);
  command->add_option("--account", options->account, "The daemon's account, if not the URL's user")
      ->type_name("NAME[@HOST]");
  command->add_flag("--remove", options->remove, "Print the SQL that undoes it");
  command->callback([&global, options] { setup(global, *options); });
}

inline void add_rescue(CLI::App& app, const GlobalOptions& global) {
  const auto options = std::make_shared<RescueOptions>();
  CLI::App* command =
      app.add_subcommand("rescue", "Finish a lost log's transactions from the databases alone");
  add_sources(*command, options->sources);
  command->add_flag("--all-named", options->all_named, "The --db options name every database");
  command->add_option("--log", options->log, "Which log, if several have prepared branches")
      ->type_name("NAME");
  command->add_option("--commit", options->commit, "Commit this one, though nothing proves it")
      ->type_name("ID");
  command->add_option("--abort", options->abort, "Roll this one back, though nothing proves it")
      ->type_name("ID");
  CLI::Option* apply = command->add_flag("--apply", options->apply, "Carry out the verdicts");
  apply->needs(command->add_option("--reason", options->reason, "Why, for the audit file"));
  command->add_flag("--force", options->force, "Also those that have a risk")->needs(apply);
  command->add_flag("--yes", options->yes, "Do not ask for confirmation")->needs(apply);
  command->add_option("--audit", options->audit_file, "The audit file, which is appended to")
      ->type_name("FILE")
      ->capture_default_str();
  command->footer("Stop the applications first. Without --apply nothing is changed.");
  command->callback([&global, options] { rescue(global, *options); });
}

inline void add_dba_commands(CLI::App& app, const GlobalOptions& global) {
  for (const auto add : {add_blockers, add_top, add_doctor, add_setup, add_rescue})
    add(app, global);
}

}  // namespace tmd::cli
