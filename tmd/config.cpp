#include "tmd/config.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include <fmt/format.h>
#include <sys/un.h>

#include "adapters/guard/sql.hpp"
#include "adapters/mysql/url.hpp"
#include "adapters/postgres/url.hpp"
#include "settings/resources.hpp"
#include "tmd/config_etcd.hpp"
#include "tmd/outbox/config.hpp"

namespace tmd::daemon {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using settings::Section;

constexpr std::array kDaemonKeys{"socket"sv,
                                 "socket_mode"sv,
                                 "data_dir"sv,
                                 "scan_interval_ms"sv,
                                 "retention_seconds"sv,
                                 "overlap"sv,
                                 "break_deadlocks"sv,
                                 "gate_ms"sv,
                                 "log_level"sv,
                                 "log_format"sv,
                                 "drain_seconds"sv,
                                 "access"sv,
                                 "tcp"sv,
                                 "http"sv,
                                 "metrics"sv,
                                 "limits"sv,
                                 "sagas"sv,
                                 "services"sv,
                                 "saga_retention_seconds"sv,
                                 "outbox"sv,
                                 "resources"sv};
constexpr std::array kAccessKeys{"admins"sv, "applications"sv, "snapshots"sv};
constexpr std::array kTcpKeys{"listen"sv, "certificate"sv,  "key"sv,      "client_ca"sv,
                              "admins"sv, "applications"sv, "snapshots"sv};
constexpr std::array kHttpKeys{"socket"sv,    "listen"sv, "certificate"sv, "key"sv,
                               "client_ca"sv, "admins"sv, "applications"sv};
constexpr std::array kMetricsKeys{"listen"sv};
constexpr std::array kLimitKeys{"connections"sv,     "transactions"sv,
                                "peer_timeout_ms"sv, "http_requests_per_second"sv,
                                "sagas"sv,           "saga_input_bytes"sv};
constexpr std::array kResourceKeys{"url"sv,
                                   "password_file"sv,
                                   "witness"sv,
                                   "schema"sv,
                                   "prepare"sv,
                                   "workflow_url"sv,
                                   "workflow_password_file"sv,
                                   "workflow_connections"sv};
constexpr std::array kOwnSwitchKeys{"timeout_ms"sv, "identity_check"sv};
constexpr std::array kLogLevels{"debug"sv, "info"sv, "warning"sv, "error"sv};
constexpr std::array kLogFormats{"text"sv, "json"sv};

constexpr std::size_t kMaxSocketPath = sizeof(sockaddr_un::sun_path) - 1;
constexpr std::size_t kMaxPostgresName = 63;  // the server would cut a longer one short
constexpr std::int64_t kMaxScanIntervalMs = 5000;
constexpr std::int64_t kMaxGateMs = 2000;  // well within a client's patience
constexpr std::int64_t kMaxDrainSeconds = 3600;
constexpr std::int64_t kMaxSwitchTimeoutMs = 600'000;
constexpr std::int64_t kMaxWorkConnections = 256;
constexpr std::int64_t kMaxInputBytes = 1LL << 40;
constexpr std::int64_t kMaxLimit = 100'000'000;

xa::ResourceConfig read_switch_resource(const std::string& name, const Section& section) {
  xa::SwitchConfig config = settings::read_switch(section, kOwnSwitchKeys);
  if (const auto milliseconds = section.count("timeout_ms", kMaxSwitchTimeoutMs)) {
    config.timeout = xa::Duration(*milliseconds);
  }
  config.identity_check = section.flag("identity_check").value_or(config.identity_check);
  return {.info = {name, Dialect::XOpen}, .xa_switch = std::move(config)};
}

xa::ResourceConfig read_resource(const std::string& name, const Section& section) {
  if (settings::is_switch(section)) return read_switch_resource(name, section);
  section.allow_only(kResourceKeys);
  xa::ResourceConfig resource = settings::read_login(section);
  const std::string& url = resource.url;
  xa::ResourceInfo& info = resource.info;
  info.name = name;
  if (postgres::is_url(url)) {
    section.blaming("url", [&] { postgres::check_url(url); });
    info.dialect = Dialect::PostgreSQL;
    info.schema = section.text("schema").value_or("public");
    if (info.schema.size() > kMaxPostgresName) {
      section.refuse("schema", fmt::format("must not be longer than {} bytes", kMaxPostgresName));
    }
  } else if (mysql::is_url(url)) {
    const mysql::Endpoint endpoint = section.blaming("url", [&] { return mysql::parse_url(url); });
    info.dialect = Dialect::MySQL;
    info.schema = section.text("schema").value_or(endpoint.database);
  } else {
    section.refuse("url", "must start with postgresql://, mysql:// or mariadb://");
  }

  if (!section.flag("witness").value_or(true)) {
    info.schema.clear();
  } else if (info.schema.empty()) {
    section.refuse("url", "names no database for tmd's tables",
                   "Add one to the URL, or set \"schema\".");
  }
  info.prepares = section.flag("prepare").value_or(true);
  if (!info.prepares && !info.has_tables()) {
    section.refuse("prepare", "is false, which needs a witness",
                   "Only the witness tells whether a last resource has committed.");
  }
  return resource;
}

xa::WorkLogin read_work_login(const xa::ResourceConfig& resource, const Section& section) {
  xa::WorkLogin login{resource, resource};
  login.connections =
      section.count("workflow_connections", kMaxWorkConnections).value_or(login.connections);
  const std::optional<fs::path> file = section.path("workflow_password_file");
  const std::optional<std::string> url = section.text("workflow_url");
  if (!url) {
    if (file) section.refuse("workflow_password_file", "needs a workflow_url");
    return login;
  }
  const bool on_postgres = resource.info.dialect == Dialect::PostgreSQL;
  if (!(on_postgres ? postgres::is_url(*url) : mysql::is_url(*url))) {
    section.refuse("workflow_url", "must lead to the same database as url");
  }
  section.blaming("workflow_url",
                  [&] { on_postgres ? postgres::check_url(*url) : void(mysql::parse_url(*url)); });
  login.worker = {resource.info, *url};
  login.worker.password = section.secret("workflow_password_file");
  return login;
}

void read_resources(const Section& top, Config& config) {
  for (const auto& [name, section] : settings::resource_sections(top)) {
    const xa::ResourceConfig& resource =
        config.resources.emplace_back(read_resource(name, section));
    if (resource.info.has_tables()) config.work_logins[name] = read_work_login(resource, section);
  }
}

mode_t read_socket_mode(const Section& top, mode_t otherwise) {
  constexpr std::array<std::int64_t, 3> kModes{0600, 0660, 0666};
  const char* rule = "must be 0o600, 0o660 or 0o666";
  const std::int64_t mode = top.number("socket_mode", rule).value_or(otherwise);
  if (std::ranges::count(kModes, mode) == 0) top.refuse("socket_mode", rule);
  return static_cast<mode_t>(mode);
}

std::optional<Accounts> read_accounts(const Section& section, std::string_view key) {
  const std::optional<std::set<std::string>> names = section.names(key);
  if (!names) return std::nullopt;
  Accounts accounts;
  for (const std::string& name : *names) section.blaming(key, [&] { accounts.add(name); });
  return accounts;
}

LocalAccess read_access(const Section& section) {
  section.allow_only(kAccessKeys);
  return {read_accounts(section, "admins").value_or(Accounts{}),
          read_accounts(section, "applications"),
          read_accounts(section, "snapshots").value_or(Accounts{})};
}

transport::Address read_listen(const Section& section) {
  const std::optional<transport::Address> address =
      transport::Address::numeric(section.required_text("listen"));
  if (!address) section.refuse("listen", "must be IP:PORT or [IPV6]:PORT");
  return *address;
}

TlsAccess read_tls(const Section& section) {
  const auto load = [&](std::string_view key, auto use) {
    const std::optional<fs::path> file = section.path(key);
    if (!file) {
      section.refuse(key, "is missing",
                     "TLS, and with it roles, need certificate, key and client_ca.");
    }
    section.blaming(key, [&] { use(*file); });
  };
  TlsAccess tls{.admins = section.names("admins").value_or(std::set<std::string>{}),
                .applications = section.names("applications"),
                .snapshots = section.names("snapshots").value_or(std::set<std::string>{})};
  load("certificate", [&](const fs::path& file) {
    tls.context.use_certificate(file);
    tls.certificate_expiry = transport::first_expiry(file);
  });
  load("key", [&](const fs::path& file) { tls.context.use_key(file); });
  load("client_ca", [&](const fs::path& file) {
    tls.context.trust(file);
    tls.client_ca_expiry = transport::first_expiry(file);
  });
  return tls;
}

std::optional<std::string> read_socket(const Section& section) {
  std::optional<std::string> path = section.path("socket");
  if (path && path->size() > kMaxSocketPath) {
    section.refuse("socket",
                   fmt::format("the full path has {} bytes, and a socket's has at most {}",
                               path->size(), kMaxSocketPath));
  }
  return path;
}

// Every key but an address asks for TLS.
TcpConfig read_tcp(const Section& section) {
  const transport::Address listen = read_listen(section);
  if (section.keys().size() > (section.text("socket") ? 2U : 1U))
    return {listen, read_tls(section)};
  if (!listen.is_loopback()) {
    section.refuse("listen", "is not a loopback address, so it needs TLS",
                   "Set certificate, key and client_ca.");
  }
  return {listen};
}

Limits read_limits(const Section& section) {
  section.allow_only(kLimitKeys);
  Limits limits;
  limits.connections = section.count("connections", kMaxLimit).value_or(limits.connections);
  limits.transactions = section.count("transactions", kMaxLimit).value_or(limits.transactions);
  limits.http_requests_per_second = section.count("http_requests_per_second", kMaxLimit)
                                        .value_or(limits.http_requests_per_second);
  if (const auto milliseconds = section.count("peer_timeout_ms", kMaxLimit)) {
    limits.peer_timeout = std::chrono::milliseconds(*milliseconds);
  }
  return limits;
}

void read_sagas(const Section& top, Config& config) {
  config.sagas = sagas::read_config(top, config.work_logins);
  if (const auto limits = top.section("limits")) {
    sagas::Settings& most = config.sagas.settings;
    most.most_unfinished = limits->count("sagas", kMaxLimit).value_or(most.most_unfinished);
    most.most_input_bytes =
        limits->count("saga_input_bytes", kMaxInputBytes).value_or(most.most_input_bytes);
  }
  for (const auto& [name, definition] : config.sagas.settings.definitions) {
    if (!definition->restricted) continue;
    const Section saga = top.section("sagas").value().section(name).value();
    config.saga_access[name] = {read_accounts(saga, "users").value_or(Accounts{}),
                                saga.names("certificates").value_or(std::set<std::string>{})};
  }
}

}  // namespace

Config load_config(const fs::path& file) {
  const Section top = Section::read(file);
  std::vector<std::string_view> keys(kDaemonKeys.begin(), kDaemonKeys.end());
  keys.insert(keys.end(), kEtcdKeys.begin(), kEtcdKeys.end());
  top.allow_only(keys);

  Config config;
  config.socket = read_socket(top).value_or(config.socket);
  config.socket_mode = read_socket_mode(top, config.socket_mode);
  config.data_dir = top.path("data_dir").value_or(config.data_dir);
  config.etcd = read_etcd(top);
  config.name = read_member_name(top);
  if (const auto milliseconds = top.count("scan_interval_ms", kMaxScanIntervalMs)) {
    config.scan_interval = std::chrono::milliseconds(*milliseconds);
  }
  if (const auto seconds = top.count("retention_seconds", settings::kTenYearsInSeconds)) {
    config.retention = std::chrono::seconds(*seconds);
  }
  config.overlap = top.flag("overlap").value_or(config.overlap);
  config.break_deadlocks = top.flag("break_deadlocks").value_or(config.break_deadlocks);
  if (const auto milliseconds = top.count("gate_ms", kMaxGateMs)) {
    config.gate_limit = std::chrono::milliseconds(*milliseconds);
  }
  config.log_level = top.choice("log_level", kLogLevels).value_or(config.log_level);
  config.json_logs = top.choice("log_format", kLogFormats) == "json";
  if (const auto seconds = top.count("drain_seconds", kMaxDrainSeconds)) {
    config.drain = std::chrono::seconds(*seconds);
  }
  if (const auto section = top.section("access")) config.access = read_access(*section);
  if (const auto section = top.section("tcp")) {
    section->allow_only(kTcpKeys);
    config.tcp = read_tcp(*section);
  }
  if (const auto section = top.section("http")) {
    section->allow_only(kHttpKeys);
    config.http_socket = read_socket(*section);
    if (!config.http_socket || section->keys().size() > 1) config.http = read_tcp(*section);
  }
  if (const auto section = top.section("metrics")) {
    section->allow_only(kMetricsKeys);
    config.metrics = read_listen(*section);
  }
  if (const auto section = top.section("limits")) config.limits = read_limits(*section);
  read_resources(top, config);
  read_sagas(top, config);
  config.routes = outbox::read_routes(top, config.work_logins);
  return config;
}

std::vector<xa::WorkTable> work_tables(const Config& config, const xa::ResourceInfo& resource) {
  std::vector<xa::WorkTable> tables = outbox::tables_in(resource, config.routes);
  if (!config.sagas.resources().contains(resource.name)) return tables;
  xa::WorkTable guard = guard::Sql(resource.dialect, resource.schema).work_table();
  if (std::ranges::count(tables, guard.name, &xa::WorkTable::name) == 0) {
    tables.push_back(std::move(guard));
  }
  return tables;
}

}  // namespace tmd::daemon
