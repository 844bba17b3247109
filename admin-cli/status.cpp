// tmctl status: the daemon, its log and its resources.
#include <fmt/core.h>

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

}  // namespace

Table summary_table(const wire::Status& status) {
  const std::string uptime = age(xa::Duration(status.now() - status.started()));
  Table table{{"daemon", fmt::format("tmd {}, up {}", status.version(), uptime)},
              {"log", fmt::format("{}, incarnation {}", status.log(), status.incarnation())},
              {"sessions", std::to_string(status.sessions())},
              {"now", fmt::format("{} in progress, {} pending, {} mixed, {} unclaimed",
                                  status.in_progress(), status.pending(), status.mixed(),
                                  status.unclaimed())},
              {"since start", fmt::format("{} committed, {} rolled back", status.committed(),
                                          status.rolled_back())}};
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
  const wire::Status status = status_now(global);
  if (global.json) return print(to_json(status));
  print(to_text(summary_table(status)) + '\n' + to_text(resource_table(status)) + troubles(status));
}

}  // namespace tmd::cli
