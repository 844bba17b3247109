// tests/database/service/service.hpp: a daemon with metrics, whose config a test can change while
// it runs.
#pragma once

#include <filesystem>
#include <string>

#include "client/session.hpp"
#include "tests/fixtures/bank.hpp"
#include "tests/support/authority.hpp"

namespace tmd::test {

// The message of the tmd::Error that it throws; empty if there is none.
std::string error_of(const std::function<void()>& action);

// Waits for the end of the connection, and returns all that came before.
std::string read_to_end(const Descriptor& socket);

class ServiceTest : public BankTest {
 protected:
  void SetUp() override {}  // each test starts the daemon itself

  void start(const std::string& settings = {});

  // Returns once the daemon has answered, with whether it took the config.
  [[nodiscard]] bool reload();
  void edit_config(const std::string& from, const std::string& to) const;

  std::string tcp_settings() const;
  std::string tls_settings(const TlsOptions& identity) const;
  std::string address(const std::string& scheme) const;

  // The whole response.
  std::string http(const std::string& request) const;
  std::string get(const std::string& path) const;

  // NaN if the page lacks it.
  double metric(const std::string& series) const;
  [[nodiscard]] bool metric_becomes(const std::string& series, double value) const;

  client::Session open_session() const { return {daemon.socket(), {}, kPatience}; }

  Authority authority_;
  Port metrics_port_;
  Port tcp_port_;
};

}  // namespace tmd::test
