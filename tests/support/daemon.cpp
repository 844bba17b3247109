// tests/support/daemon.cpp: writes tmd's config, and runs tmd and tmctl.
#include "tests/support/daemon.hpp"

#include <csignal>
#include <iomanip>
#include <sstream>
#include <utility>

#include "tests/support/sockets.hpp"

namespace tmd::test {

Daemon::Daemon(DaemonOptions initial) : Service(SIGTERM), options(std::move(initial)) {
  std::filesystem::create_directory(data_dir());
}

bool Daemon::eventually_logs(const std::string& text) const {
  return eventually([&] { return log().find(text) != std::string::npos; });
}

Finished Daemon::tmctl(std::vector<std::string> arguments, std::string input) const {
  arguments.insert(arguments.begin(), {built_program("tmctl"), "--socket", socket()});
  return run({.arguments = std::move(arguments), .input = std::move(input)});
}

Command Daemon::prepare_launch() {
  std::ostringstream config;
  config << "socket = " << std::quoted(socket().string()) << "\n"
         << "data_dir = " << std::quoted(data_dir().string()) << "\n"
         << options.settings << "\n";
  for (const DaemonResource& resource : options.resources) {
    config << "[resources." << resource.name << "]\n";
    if (!resource.url.empty()) config << "url = " << std::quoted(resource.url) << "\n";
    config << resource.settings << "\n";
  }
  write_file(config_file(), config.str());
  return {.arguments = {built_program("tmd"), "--config", config_file()},
          .environment = options.environment};
}

bool Daemon::ready() const { return static_cast<bool>(connect_to(socket())); }

}  // namespace tmd::test
