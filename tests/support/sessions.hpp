// tests/support/sessions.hpp: an application's own database connections, one class for each driver.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <tmd/connection.hpp>

struct pg_conn;
struct st_mysql;
namespace sql {
class Connection;
}

namespace tmd::test {

// A database on 127.0.0.1.
struct Address {
  Dialect dialect = Dialect::PostgreSQL;
  std::uint16_t port = 0;
  std::string user;
  std::string password;
  std::string database;

  // With the password, unless that is empty.
  std::string url() const;

  Address via(std::uint16_t other_port) const;
  Address as(std::string other_user, std::string other_password) const;
};

struct SqlError : std::runtime_error {
  explicit SqlError(const DatabaseError& error)
      : std::runtime_error(error.message), sqlstate(error.sqlstate), code(error.code) {}

  std::string sqlstate;
  int code;
};

using Rows = std::vector<std::vector<std::string>>;  // NULL is the empty string

// Constructors and statements throw SqlError.
class Session {
 public:
  virtual ~Session() = default;

  virtual Rows exec(const std::string& sql) = 0;

  // The first column: of all rows, or of the only one.
  std::vector<std::string> column(const std::string& sql);
  std::string scalar(const std::string& sql);
  std::int64_t number(const std::string& sql) { return std::stoll(scalar(sql)); }
};

class PostgresSession : public Session {
 public:
  explicit PostgresSession(const Address& address);

  Rows exec(const std::string& sql) override;
  pg_conn* get() const { return handle_.get(); }

 private:
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
};

class MysqlSession : public Session {
 public:
  explicit MysqlSession(const Address& address, unsigned long client_flags = 0);

  Rows exec(const std::string& sql) override;
  st_mysql* get() const { return handle_.get(); }

 private:
  std::unique_ptr<st_mysql, void (*)(st_mysql*)> handle_;
};

// MySQL Connector/C++.
class ConnectorSession : public Session {
 public:
  explicit ConnectorSession(const Address& address, bool reconnects = false);
  ~ConnectorSession() override;

  Rows exec(const std::string& sql) override;
  sql::Connection* get() const { return handle_.get(); }

 private:
  std::unique_ptr<sql::Connection> handle_;
};

// With the dialect's C driver.
std::unique_ptr<Session> connect(const Address& address);

}  // namespace tmd::test
