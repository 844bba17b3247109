// tests/support/servers.cpp: drives scripts/db-server, which knows how to create and run a server.
#include "tests/support/servers.hpp"

#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include "adapters/mysql/sql.hpp"

namespace tmd::test {
namespace {

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool wants_other_builds() { return setting("TMD_TEST_SERVERS") == "other"; }

// Empty for Debian's build.
std::string prefix_of(Dialect dialect) {
  if (!wants_other_builds()) return {};
  return setting(dialect == Dialect::MySQL ? "TMD_TEST_MYSQL_PREFIX" : "TMD_TEST_POSTGRES_PREFIX");
}

}  // namespace

bool server_builds_missing() {
  return wants_other_builds() && prefix_of(Dialect::PostgreSQL).empty() &&
         prefix_of(Dialect::MySQL).empty();
}

Server::Server(Dialect dialect, ServerOptions initial, const Server* primary)
    // On SIGTERM, PostgreSQL would wait for its clients to leave.
    : Service(dialect == Dialect::MySQL ? SIGTERM : SIGINT),
      options(std::move(initial)),
      address_{.dialect = dialect,
               .port = port_.number(),
               .user = "tmd",
               .database = dialect == Dialect::MySQL ? "mysql" : "postgres"} {
  must_run(primary ? script("standby", {primary->folder().path(), std::to_string(primary->port())})
                   : script("init", {}),
           5 * kPatience);
  address_.password = read_file(folder() / "password");
  address_.password.pop_back();  // the newline
}

Command Server::script(const std::string& action, const std::vector<std::string>& arguments) const {
  Command command{
      .arguments = {source_dir() / "scripts/db-server", action,
                    address_.dialect == Dialect::MySQL ? "mysql" : "postgres", folder().path()},
      .environment = {{"TMD_SERVER_PREFIX", prefix_of(address_.dialect)},
                      {"TMD_SERVER_CACHE", build_dir() / "server-cache"}}};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  return command;
}

Command Server::prepare_launch() {
  std::vector<std::string> arguments = options.arguments;
  arguments.insert(arguments.begin(), std::to_string(port()));
  Command command = script("run", arguments);
  command.environment.insert(options.environment.begin(), options.environment.end());
  return command;
}

bool Server::ready() const try { return connect(address_) != nullptr; } catch (const SqlError&) {
  return false;
}

Address Server::address(const std::string& database) const {
  Address other = address_;
  other.database = database;
  return other;
}

Rows Server::exec(const std::string& sql) const { return connect(address_)->exec(sql); }

Address Server::create_database(const std::string& name) const {
  exec("CREATE DATABASE " + name);
  return address(name);
}

std::string Server::version() const { return connect(address_)->scalar("SELECT version()"); }

std::vector<std::string> Server::prepared() const {
  const bool mysql = address_.dialect == Dialect::MySQL;
  std::vector<std::string> names;
  for (const auto& row : exec(mysql ? "XA RECOVER" : "SELECT gid FROM pg_prepared_xacts")) {
    names.push_back(row.back());
    if (mysql) std::erase(names.back(), mysql::kXidPadding);
  }
  return names;
}

PostgresServer::PostgresServer(ServerOptions initial)
    : Server(Dialect::PostgreSQL, std::move(initial)) {
  start();
}

PostgresServer::PostgresServer(StandbyOf source, ServerOptions initial)
    : Server(Dialect::PostgreSQL, std::move(initial), &source.primary) {
  start();
}

// An immediate shutdown, because SIGKILL would leave a System V memory segment behind.
PostgresServer::~PostgresServer() {
  resume();
  process().signal(SIGQUIT);
  std::ignore = eventually([this] { return !running(); });
}

void PostgresServer::promote() const {
  if (connect(address())->scalar("SELECT pg_promote()") != "t") {
    throw std::runtime_error("a standby was not promoted; it wrote:\n" + log());
  }
}

MysqlServer::MysqlServer(ServerOptions initial) : Server(Dialect::MySQL, std::move(initial)) {
  start();
}

}  // namespace tmd::test
