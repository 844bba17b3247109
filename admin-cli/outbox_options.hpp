// admin-cli/outbox_options.hpp: the command line of tmctl outbox.
#pragma once

#include <CLI/CLI.hpp>

#include "admin-cli/audited_options.hpp"
#include "admin-cli/outbox.hpp"

namespace tmd::cli {

inline void add_outbox_release(CLI::App& outbox, const GlobalOptions& global, bool discard) {
  const auto options = std::make_shared<OperateOptions>();
  const auto route = std::make_shared<std::string>();
  const auto id = std::make_shared<std::string>();
  CLI::App* command = discard
                          ? add_audited(outbox, "discard",
                                        "Delete a parked or failing message undelivered", *options)
                          : add_audited(outbox, "retry", "Try a parked message again", *options);
  command->add_option("ROUTE", *route, "The route")->required();
  CLI::Option* one = command->add_option("ID", *id, "A message from \"outbox parked\"");
  const CLI::Option* all =
      command->add_flag("--all")->description("Each parked message of the route")->excludes(one);
  command->callback([&global, options, route, id, all, discard] {
    if (id->empty() && !*all) throw CLI::RequiredError("ID or --all");
    options->target = *route + '/' + (*all ? "*" : *id);
    outbox_release(global, *options, discard);
  });
}

inline void add_outbox(CLI::App& app, const GlobalOptions& global) {
  CLI::App& outbox = *app.add_subcommand("outbox", "See and mend the delivery of messages");
  outbox.require_subcommand(1);
  outbox.add_subcommand("status", "Show each route's backlog, and the topics without a route")
      ->callback([&global] { outbox_status(global); });

  const auto route = std::make_shared<std::string>();
  CLI::App* parked = outbox.add_subcommand("parked", "List the messages that need an operator");
  parked->add_option("ROUTE", *route, "Only this one");
  const CLI::Option* failing =
      parked->add_flag("--failing")->description("Instead, those that fail and are still tried");
  parked->callback([&global, route, failing] { outbox_parked(global, *route, !failing->empty()); });

  for (const bool discard : {false, true}) add_outbox_release(outbox, global, discard);
}

}  // namespace tmd::cli
