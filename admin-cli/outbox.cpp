#include "admin-cli/outbox.hpp"

#include <fmt/format.h>

#include "admin-cli/daemon.hpp"
#include "admin-cli/output.hpp"
#include "admin-cli/perform.hpp"
#include "xa/wire.hpp"

namespace tmd::cli {
namespace {

wire::OutboxStatus routes_now(const GlobalOptions& global) {
  wire::Request request;
  request.mutable_outbox();
  return ask(global, request, wire::Response::kOutbox).outbox();
}

void add_parked(const GlobalOptions& global, const std::string& route, bool failing,
                wire::ParkedMessages& all) {
  wire::Request request;
  request.mutable_parked()->set_route(xa::utf8(route));
  request.mutable_parked()->set_failing(failing);
  for (;;) {
    const wire::ParkedMessages page = ask(global, request, wire::Response::kParked).parked();
    if (!page.refusal().empty()) {
      throw xa::Problem(fmt::format("could not list the parked messages of \"{}\"", route),
                        page.refusal(), "See \"tmctl outbox status\".");
    }
    all.mutable_messages()->MergeFrom(page.messages());
    if (!page.has_next()) return;
    request.mutable_parked()->set_after(page.next());
  }
}

std::string routes_as_text(const wire::OutboxStatus& status) {
  if (status.routes().empty()) return "The config has no routes.\n";
  Table table{{"ROUTE", "FROM", "TOPIC", "TO", "BACKLOG", "OLDEST", "PARKED", "DELIVERED"}};
  std::string notes;
  for (const wire::OutboxStatus::Route& route : status.routes()) {
    const auto counted = [&](const std::string& text) {
      return route.has_counted_ms_ago() ? text : "?";
    };
    table.push_back({route.name(), route.from(), route.topic(), route.to(),
                     counted(std::to_string(route.backlog())),
                     counted(route.backlog() > 0 ? age(xa::Duration(route.oldest_ms())) : "-"),
                     counted(std::to_string(route.parked())), std::to_string(route.delivered())});
    if (const xa::Duration ago(route.counted_ms_ago()); ago > std::chrono::seconds(5)) {
      notes += fmt::format("\"{}\" was last counted {} ago.\n", route.name(), age(ago));
    }
    if (route.trouble().empty()) continue;
    notes += fmt::format("\"{}\" is held up: {}\n", route.name(), xa::printable(route.trouble()));
  }
  for (const wire::OutboxStatus::Unrouted& topic : status.unrouted()) {
    notes +=
        fmt::format("The topic \"{}\" on \"{}\" has no route: {} waiting, the oldest for {}.\n",
                    xa::printable(topic.topic()), topic.resource(), topic.backlog(),
                    age(xa::Duration(topic.oldest_ms())));
  }
  return to_text(table) + (notes.empty() ? "" : '\n' + notes);
}

}  // namespace

void outbox_status(const GlobalOptions& global) {
  const wire::OutboxStatus status = routes_now(global);
  print(global.json ? to_json(status) : routes_as_text(status));
}

void outbox_parked(const GlobalOptions& global, const std::string& route, bool failing) {
  wire::ParkedMessages all;
  if (route.empty()) {
    const wire::OutboxStatus status = routes_now(global);
    for (const auto& each : status.routes()) add_parked(global, each.name(), failing, all);
  } else {
    add_parked(global, route, failing, all);
  }
  if (global.json) return print(to_json(all));
  Table table{{"ROUTE", "ID", "KEY", "AGE", "ATTEMPTS", "BEHIND IT", "ERROR"}};
  for (const wire::ParkedMessages::Message& message : all.messages()) {
    table.push_back({message.route(), message.id(), message.key(),
                     age(xa::Duration(message.age_ms())), std::to_string(message.attempts()),
                     std::to_string(message.behind()), message.error()});
  }
  if (!all.messages().empty()) return print(to_text(table));
  print(failing ? "No message is failing.\n" : "No message is parked.\n");
}

void outbox_release(const GlobalOptions& global, const OperateOptions& options, bool discard) {
  print_done(global, discard ? perform(global, wire::Operation::DISCARD_MESSAGE, options, "discard")
                             : perform(global, wire::Operation::RETRY_MESSAGE, options, "retry"));
}

}  // namespace tmd::cli
