// tests/support/daemon.hpp: the real tmd, with a config and a log of its own.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tests/support/service.hpp"

namespace tmd::test {

struct DaemonResource {
  std::string name;
  std::string url;       // empty for a switch
  std::string settings;  // further lines of TOML, such as "witness = false"
};

struct DaemonOptions {
  std::vector<DaemonResource> resources;
  std::string settings;  // further lines of TOML, such as "scan_interval_ms = 10"
  Environment environment;
};

// Not running until start(), so that a test can first put something into data_dir().
class Daemon final : public Service {
 public:
  explicit Daemon(DaemonOptions initial);

  DaemonOptions options;  // a change takes effect at the next start

  std::filesystem::path socket() const { return folder() / "tmd.sock"; }
  std::filesystem::path data_dir() const { return folder() / "data"; }
  std::filesystem::path config_file() const { return folder() / "tmd.toml"; }

  // Whether the log holds this text, or soon does.
  [[nodiscard]] bool eventually_logs(const std::string& text) const;

  Finished tmctl(std::vector<std::string> arguments, std::string input = {}) const;

 private:
  Command prepare_launch() override;
  bool ready() const override;
};

}  // namespace tmd::test
