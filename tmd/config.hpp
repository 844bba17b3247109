// tmd/config.hpp: the daemon's config file. docs/configuration.md describes each key.
//
// Invariant: no error shows a password.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "journal/etcd/options.hpp"
#include "recovery/runtime.hpp"
#include "tmd/accounts.hpp"
#include "tmd/sagas/config.hpp"
#include "transport/address.hpp"
#include "transport/tls.hpp"
#include "workflows/outbox/route.hpp"
#include "xa/resource.hpp"
#include "xa/time.hpp"
#include "xa/work.hpp"

namespace tmd::daemon {

// Without a list of applications, whoever gets this far is one.
struct LocalAccess {
  Accounts admins;
  std::optional<Accounts> applications;
  Accounts snapshots;
};

struct TlsAccess {
  transport::TlsContext context;
  std::chrono::sys_seconds certificate_expiry;
  std::chrono::sys_seconds client_ca_expiry;
  std::set<std::string> admins;
  std::optional<std::set<std::string>> applications;
  std::set<std::string> snapshots;
};

// Who may use a saga that is not for all applications.
struct SagaAccess {
  Accounts users;
  std::set<std::string> certificates;
};

struct TcpConfig {
  transport::Address listen;
  std::optional<TlsAccess> tls;  // without it, the address is a loopback one
};

struct Limits {
  std::size_t connections = 10'000;
  std::size_t transactions = 100'000;
  std::size_t http_requests_per_second = 10'000;
  xa::Duration peer_timeout = std::chrono::seconds(10);
};

struct Config {
  std::string socket = "/run/tmd/tmd.sock";
  mode_t socket_mode = 0660;
  std::filesystem::path data_dir = "/var/lib/tmd";
  std::optional<etcd::Options> etcd;  // where the log is, if not in data_dir
  std::string name;                   // among the daemons that share it
  xa::Duration scan_interval = std::chrono::milliseconds(500);
  xa::Duration retention = std::chrono::hours(1);
  bool overlap = true;
  bool break_deadlocks = true;
  xa::Duration gate_limit = recovery::kDefaultGateLimit;
  std::string log_level = "info";
  bool json_logs = false;
  xa::Duration drain = std::chrono::seconds(5);
  LocalAccess access;
  std::optional<TcpConfig> tcp;
  std::optional<TcpConfig> http;
  std::optional<std::string> http_socket;
  std::optional<transport::Address> metrics;
  Limits limits;
  std::vector<xa::ResourceConfig> resources;  // at least one, sorted by name
  xa::WorkLogins work_logins;                 // of those that have tables
  std::vector<outbox::Route> routes;          // sorted by name
  sagas::Config sagas;
  std::map<std::string, SagaAccess> saga_access;

  bool serves_http() const { return http || http_socket; }
};

// Reads the passwords and certificates too. Throws xa::Problem, which names the file, line and key.
Config load_config(const std::filesystem::path& file);

// The tables that its sagas and routes need in that database.
std::vector<xa::WorkTable> work_tables(const Config& config, const xa::ResourceInfo& resource);

}  // namespace tmd::daemon
