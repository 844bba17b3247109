// tmd/main.cpp: the daemon's command line.
#include <CLI/CLI.hpp>

#include <iostream>

#include "tmd/daemon.hpp"
#include "tmd/logging.hpp"

int main(int argc, char** argv) {
  CLI::App app("Commits one transaction on several databases, or on none.", "tmd");
  std::string config_file;
  app.add_option("--config", config_file, "The config file")->type_name("FILE")->required();
  app.set_version_flag("--version", "tmd " TMD_VERSION);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  try {
    const tmd::daemon::Config config = tmd::daemon::load_config(config_file);
    tmd::daemon::start_logging(config.log_level);
    tmd::daemon::serve(config);
  } catch (const tmd::xa::Problem& problem) {
    std::cerr << tmd::xa::render(problem);
    return 1;
  }
  return 0;
}
