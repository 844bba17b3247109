// tests/database/service/manager.hpp: systemd's side of its protocols.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "tests/support/process.hpp"
#include "tests/support/sockets.hpp"

namespace tmd::test {

class Manager {
 public:
  Manager();

  // With NOTIFY_SOCKET.
  Environment environment() const;

  // All that it has been told, a line for each assignment.
  const std::string& news();

  // How often it has been told this.
  int count(const std::string& assignment);

  // Runs tmd on a listening socket that stays the caller's.
  std::unique_ptr<Process> activate(const std::filesystem::path& config, const Descriptor& socket);

 private:
  TempDir folder_;
  Descriptor notifications_;
  Descriptor handover_;
  std::string news_;
};

}  // namespace tmd::test
