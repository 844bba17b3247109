// admin-cli/saga_options.hpp: the command line of tmctl saga.
#pragma once

#include <CLI/CLI.hpp>

#include "admin-cli/audited_options.hpp"
#include "admin-cli/sagas.hpp"

namespace tmd::cli {

inline const std::vector<std::string> kSagaStates{"running", "compensating", "parked", "completed",
                                                  "compensated"};

// Returns the option for the key.
inline CLI::Option* add_saga_target(CLI::App& command, SagaTarget& target) {
  command.add_option("NAME", target.name, "The saga, as the config names it")->required();
  return command.add_option("--key", target.key, "Which one")->type_name("KEY");
}

inline void add_saga_wait(CLI::App& command, SagaTarget& target) {
  command.add_flag("--wait", target.wait, "Wait until it ends or is parked");
  command
      .add_option_function<unsigned>(
          "--timeout", [&target](unsigned seconds) { target.timeout = seconds; },
          "Wait at most so long")
      ->type_name("SECONDS");
  command.footer(
      "After a wait, the exit code is 0 if it is completed, 1 if compensated, or else 3.");
}

inline void add_saga_start(CLI::App& saga, const GlobalOptions& global) {
  const auto target = std::make_shared<SagaTarget>();
  const auto input = std::make_shared<std::string>("{}");
  CLI::App& command = *saga.add_subcommand("start", "Start a saga, once for each key");
  add_saga_target(command, *target)->required();
  command.add_option("--input", *input, "An object, or - for standard input")->type_name("JSON");
  add_saga_wait(command, *target);
  command.callback([&global, target, input] { saga_start(global, *target, *input); });
}

inline void add_saga_show(CLI::App& saga, const GlobalOptions& global) {
  const auto target = std::make_shared<SagaTarget>();
  CLI::App& command = *saga.add_subcommand("show", "Show one saga and its timeline");
  add_saga_target(command, *target)->required();
  add_saga_wait(command, *target);
  command.callback([&global, target] { saga_show(global, *target); });
}

inline void add_saga_list(CLI::App& saga, const GlobalOptions& global) {
  const auto name = std::make_shared<std::string>();
  const auto states = std::make_shared<std::vector<std::string>>();
  CLI::App& command = *saga.add_subcommand("list", "List the sagas that have not ended");
  command.add_option("NAME", *name, "Only those with this name");
  CLI::Option* some =
      command.add_option("--state", *states, "Those in this state; repeat it for each")
          ->allow_extra_args(false)
          ->check(CLI::IsMember(kSagaStates));
  const CLI::Option* all =
      command.add_flag("--all")->description("Also those that have ended")->excludes(some);
  command.callback(
      [&global, name, states, all] { saga_list(global, *name, *all ? kSagaStates : *states); });
}

inline void add_saga_command(CLI::App& saga, const GlobalOptions& global, SagaVerb verb,
                             const char* name, const char* purpose) {
  const auto target = std::make_shared<SagaTarget>();
  const auto options = std::make_shared<OperateOptions>();
  const auto parked = std::make_shared<bool>();
  const auto denies = std::make_shared<bool>();
  CLI::App& command = *add_audited(saga, name, purpose, *options);
  CLI::Option* key = add_saga_target(command, *target)->required(verb != SagaVerb::Retry);
  command.add_flag("--force", options->force, "Go beyond what the log and the evidence imply");
  if (verb == SagaVerb::Retry) {
    command.add_flag("--parked", *parked, "Each parked saga with this name")->excludes(key);
  }
  if (verb == SagaVerb::Skip) {
    command.add_option("--result", options->result, "The action's result, for later steps")
        ->type_name("JSON");
  }
  if (verb == SagaVerb::Abort) {
    command.add_flag("--no-effect", *denies, "Take my word that the action in doubt has none");
  }
  command.callback([&global, verb, target, options, parked, denies, key] {
    if (*parked) return saga_retry_parked(global, target->name, *options);
    if (!*key) throw CLI::RequiredError("--key or --parked");
    saga_operate(global, *denies ? SagaVerb::Deny : verb, *target, *options);
  });
}

inline void add_saga(CLI::App& app, const GlobalOptions& global) {
  CLI::App& saga = *app.add_subcommand("saga", "Start, see and mend sagas");
  saga.require_subcommand(1);
  add_saga_start(saga, global);
  add_saga_list(saga, global);
  add_saga_show(saga, global);
  add_saga_command(saga, global, SagaVerb::Retry, "retry", "Try a saga's call again now");
  add_saga_command(saga, global, SagaVerb::Skip, "skip", "Take a saga's call for done");
  add_saga_command(saga, global, SagaVerb::Abort, "abort", "Turn a saga back, and compensate it");
}

}  // namespace tmd::cli
