// tmd/main.cpp: the daemon's command line.
#include <CLI/CLI.hpp>

#include <iostream>

#include "tmd/config.hpp"
#include "tmd/daemon.hpp"

int main(int argc, char** argv) {
  CLI::App app("Commits one transaction on several databases, or on none.", "tmd");
  std::string config_file;
  app.add_option("--config", config_file, "The config file")->type_name("FILE")->required();
  bool check = false;
  app.add_flag("--check-config", check, "Check the config and the files that it names, and exit");
  app.set_version_flag("--version", "tmd " TMD_VERSION);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  try {
    if (check) {
      tmd::daemon::load_config(config_file);
      std::cout << tmd::xa::printable(config_file) << " is valid\n";
    } else {
      tmd::daemon::serve(config_file);
    }
  } catch (const tmd::xa::Problem& problem) {
    std::cerr << tmd::xa::render(problem);
    return 1;
  }
  return 0;
}
