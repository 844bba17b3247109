// tmctl restore-point: positions in the databases' own logs that belong together.
#include <map>

#include "admin-cli/daemon.hpp"
#include "admin-cli/output.hpp"
#include "admin-cli/utf8.hpp"

namespace tmd::cli {

void restore_point(const GlobalOptions& global, const RestorePointOptions& options) {
  wire::Request request;
  wire::RestorePointRequest& wanted = *request.mutable_restore_point();
  wanted.set_name(as_utf8(options.name));
  wanted.set_reason(as_utf8(options.reason));
  for (const std::string& resource : options.resources) wanted.add_resources(as_utf8(resource));

  const wire::RestorePoint point =
      ask(global, request, wire::Response::kRestorePoint).restore_point();
  if (!point.refusal().empty()) {
    throw xa::Problem("could not make restore point \"" + options.name + '"', point.refusal(),
                      "Try again under a new name: PostgreSQL may have recorded this one.");
  }
  if (global.json) return print(to_json(point));

  Table table{{"restore point", point.name()}};
  const std::map<std::string, std::string> sorted(point.positions().begin(),
                                                  point.positions().end());
  for (const auto& [resource, position] : sorted) table.push_back({resource, position});
  print(to_text(table) +
        "\nAfter a recovery to it, start tmd with an empty log and abort every branch of the old\n"
        "log that is prepared. None of their transactions is committed anywhere at this point.\n");
}

}  // namespace tmd::cli
