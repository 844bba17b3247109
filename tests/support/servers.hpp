// tests/support/servers.hpp: throw-away database servers with durable settings.
//
// Debian's PostgreSQL and MariaDB, unless TMD_TEST_SERVERS=other. Then TMD_TEST_POSTGRES_PREFIX and
// TMD_TEST_MYSQL_PREFIX name the builds, and Debian's stands in for one that is not set.
#pragma once

#include <string>
#include <vector>

#include "tests/support/service.hpp"
#include "tests/support/sessions.hpp"
#include "tests/support/sockets.hpp"

namespace tmd::test {

struct ServerOptions {
  std::vector<std::string> arguments;  // such as "--max_prepared_transactions=0"

  // When root runs the tests the server runs as "nobody", who must be able to read an LD_PRELOAD.
  Environment environment;
};

// True if TMD_TEST_SERVERS asks for other builds and none is named.
bool server_builds_missing();

// Running once it is constructed. It keeps its port and its data through restarts.
class Server : public Service {
 public:
  ServerOptions options;  // a change takes effect at the next start

  std::uint16_t port() const { return address_.port; }

  // Of an account that may do anything.
  const Address& address() const { return address_; }
  Address address(const std::string& database) const;

  // Each runs on a connection of its own.
  Rows exec(const std::string& sql) const;
  Address create_database(const std::string& name) const;
  std::string version() const;

  // The names of all prepared branches, in any database and of any owner.
  std::vector<std::string> prepared() const;

 protected:
  Server(Dialect dialect, ServerOptions initial, const Server* primary = nullptr);

 private:
  Command script(const std::string& action, const std::vector<std::string>& arguments) const;
  Command prepare_launch() override;
  bool ready() const override;

  Port port_;
  Address address_;
};

struct StandbyOf {
  const Server& primary;
};

class PostgresServer final : public Server {
 public:
  explicit PostgresServer(ServerOptions initial = {});

  // Streams from the primary until it is promoted.
  explicit PostgresServer(StandbyOf source, ServerOptions initial = {});

  ~PostgresServer() override;

  void promote() const;
};

// MySQL or MariaDB.
class MysqlServer final : public Server {
 public:
  explicit MysqlServer(ServerOptions initial = {});

  bool is_mariadb() const { return version().find("MariaDB") != std::string::npos; }
};

}  // namespace tmd::test
