// Finds the daemon's data directory, for the commands that work without the daemon.
#include <fmt/format.h>
#include <toml++/toml.h>

#include "admin-cli/log_commands.hpp"
#include "tmd/config.hpp"

namespace tmd::cli {

std::filesystem::path data_dir_of(const LogPlace& place) {
  if (!place.given()) {
    throw Failure(Exit::Usage, xa::Problem("--data-dir or --config is required", "",
                                           "This command reads the log's files itself."));
  }
  if (place.config.empty()) return place.data_dir;

  const auto refusal = [&](const std::string& detail) {
    return xa::Problem(fmt::format("could not read data_dir from \"{}\"", place.config), detail,
                       "\"tmd --config FILE --check-config\" says more. Or pass --data-dir.");
  };
  if (!std::filesystem::is_regular_file(place.config)) throw refusal("There is no such file.");
  toml::table config;
  try {
    config = toml::parse_file(place.config);
  } catch (const toml::parse_error& error) {  // its description may quote a password
    const auto line = error.source().begin.line;
    throw refusal(line == 0 ? "It cannot be opened." : fmt::format("Line {} is not TOML.", line));
  }
  if (config.contains("etcd")) {
    throw xa::Problem(
        fmt::format("the log of \"{}\" is in etcd, and not in a folder", place.config), "",
        "etcd's snapshots back it up, and the daemon gives its audit trail.");
  }
  if (!config.contains("data_dir")) return daemon::Config().data_dir;
  const std::string path = config["data_dir"].value_or("");
  if (path.empty()) throw refusal("It is not a path.");
  return std::filesystem::path(place.config).parent_path() / path;
}

}  // namespace tmd::cli
