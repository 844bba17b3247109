// tmctl status: the daemon, its log, its group and its resources.
#include <fmt/format.h>

#include "admin-cli/tables.hpp"

namespace tmd::cli {
namespace {

// Too long for a column: one may hold the SQL that mends it.
std::string troubles(const wire::Status& status) {
  std::string text;
  for (const wire::Status::Resource& resource : status.resources()) {
    Table lines;
    std::string label = resource.name() + ':';
    for (std::string_view rest = resource.trouble(); !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      lines.push_back({std::exchange(label, ""), std::string(line)});
      rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    }
    if (!lines.empty()) text += '\n' + to_text(lines);
  }
  return text;
}

std::string daemon_line(const wire::Status& status) {
  const std::string uptime = age(xa::Duration(status.now() - status.started()));
  if (!status.has_group()) return fmt::format("tmd {}, up {}", status.version(), uptime);
  return fmt::format("tmd {}, {}, {} {}", status.version(), status.group().name(),
                     status.group().standby() ? "a standby, up" : "the leader for", uptime);
}

std::string members(const wire::Status::Group& group) {
  if (group.members().empty()) return "";
  Table table{{"MEMBER", "ROLE", "VERSION"}};
  for (const wire::Status::Group::Member& member : group.members()) {
    table.push_back({member.name(), member.leader() ? "leader" : "standby", member.version()});
  }
  return '\n' + to_text(table);
}

std::string standby_text(const wire::Status& status) {
  Table table{{"daemon", daemon_line(status)}};
  if (!status.group().trouble().empty()) table.push_back({"trouble", status.group().trouble()});
  return to_text(table) + members(status.group());
}

}  // namespace

Table summary_table(const wire::Status& status) {
  Table table{{"daemon", daemon_line(status)},
              {"log", fmt::format("{}, incarnation {}", status.log(), status.incarnation())},
              {"sessions", std::to_string(status.sessions())},
              {"now", fmt::format("{} in progress, {} pending, {} mixed, {} unclaimed",
                                  status.in_progress(), status.pending(), status.mixed(),
                                  status.unclaimed())},
              {"since start", fmt::format("{} committed, {} rolled back", status.committed(),
                                          status.rolled_back())}};
  if (status.has_sagas()) {
    const wire::SagaCounts& sagas = status.sagas();
    table.push_back({"sagas", fmt::format("{} running, {} compensating, {} parked", sagas.running(),
                                          sagas.compensating(), sagas.parked())});
  }
  if (!status.log_trouble().empty()) table.push_back({"log trouble", status.log_trouble()});
  return table;
}

Table resource_table(const wire::Status& status) {
  Table table{{"RESOURCE", "KIND", "HEALTH", "LAST SCAN", "PENDING"}};
  for (const wire::Status::Resource& resource : status.resources()) {
    const xa::Duration since_scan(status.now() - resource.last_scan());
    table.push_back({resource.name(), words(wire::Dialect_descriptor(), resource.dialect()),
                     words(wire::Status::Resource::Health_descriptor(), resource.health()) +
                         (resource.draining() ? ", drained" : ""),
                     resource.has_last_scan() ? age(since_scan) + " ago" : "never",
                     std::to_string(resource.pending_branches())});
  }
  return table;
}

wire::Status status_now(const GlobalOptions& global) {
  wire::Request request;
  request.mutable_status();
  return ask(global, request, wire::Response::kStatus).status();
}

void status(const GlobalOptions& global) {
  const wire::Status status = status_of_any(global);
  if (global.json) return print(to_json(status));
  if (status.group().standby()) return print(standby_text(status));
  print(to_text(summary_table(status)) + members(status.group()) + '\n' +
        to_text(resource_table(status)) + troubles(status));
}

}  // namespace tmd::cli
