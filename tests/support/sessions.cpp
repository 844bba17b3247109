// tests/support/sessions.cpp: the drivers, called as an application would, without tmd's adapters.
#include "tests/support/sessions.hpp"

#include <cppconn/driver.h>
#include <cppconn/exception.h>
#include <cppconn/resultset.h>
#include <cppconn/statement.h>
#include <fmt/format.h>
#include <libpq-fe.h>
#include <mysql.h>

#include <utility>

namespace tmd::test {
namespace {

constexpr const char* kHost = "127.0.0.1";

// The first call initializes the MySQL C library too, and is not thread-safe in either.
sql::Driver& mysql_driver() {
  static sql::Driver* const driver = get_driver_instance();
  return *driver;
}

SqlError error_of(MYSQL* handle) {
  return SqlError(
      {mysql_sqlstate(handle), static_cast<int>(mysql_errno(handle)), mysql_error(handle)});
}

SqlError error_of(const sql::SQLException& error) {
  return SqlError({error.getSQLState(), error.getErrorCode(), error.what()});
}

MYSQL* new_mysql_handle() {
  mysql_driver();
  return mysql_init(nullptr);
}

}  // namespace

std::string Address::url() const {
  return fmt::format("{}://{}{}{}@{}:{}/{}", dialect == Dialect::MySQL ? "mysql" : "postgresql",
                     user, password.empty() ? "" : ":", password, kHost, port, database);
}

Address Address::via(std::uint16_t other_port) const {
  return {dialect, other_port, user, password, database};
}

Address Address::as(std::string other_user, std::string other_password) const {
  return {dialect, port, std::move(other_user), std::move(other_password), database};
}

std::vector<std::string> Session::column(const std::string& sql) {
  std::vector<std::string> values;
  for (const auto& row : exec(sql)) values.push_back(row.at(0));
  return values;
}

std::string Session::scalar(const std::string& sql) {
  const std::vector<std::string> values = column(sql);
  if (values.size() != 1) throw std::runtime_error(fmt::format("{} rows: {}", values.size(), sql));
  return values.front();
}

PostgresSession::PostgresSession(const Address& address)
    : handle_(PQconnectdb(address.url().c_str()), PQfinish) {
  if (PQstatus(get()) != CONNECTION_OK) throw SqlError({.message = PQerrorMessage(get())});
}

Rows PostgresSession::exec(const std::string& sql) {
  const std::unique_ptr<PGresult, void (*)(PGresult*)> owner(PQexec(get(), sql.c_str()), PQclear);
  const PGresult* result = owner.get();
  if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK) {
    const char* sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    throw SqlError({.sqlstate = sqlstate ? sqlstate : "", .message = PQerrorMessage(get())});
  }
  Rows rows(PQntuples(result));
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int field = 0; field < PQnfields(result); ++field) {
      rows[row].emplace_back(PQgetvalue(result, row, field));
    }
  }
  return rows;
}

MysqlSession::MysqlSession(const Address& address, unsigned long client_flags)
    : handle_(new_mysql_handle(), mysql_close) {
  mysql_options(get(), MYSQL_SET_CHARSET_NAME, "utf8mb4");
  if (!mysql_real_connect(get(), kHost, address.user.c_str(), address.password.c_str(),
                          address.database.c_str(), address.port, nullptr, client_flags)) {
    throw error_of(get());
  }
}

Rows MysqlSession::exec(const std::string& sql) {
  if (mysql_real_query(get(), sql.data(), sql.size()) != 0) throw error_of(get());
  const std::unique_ptr<MYSQL_RES, void (*)(MYSQL_RES*)> result(mysql_store_result(get()),
                                                                mysql_free_result);
  if (mysql_errno(get()) != 0) throw error_of(get());
  Rows rows;
  while (MYSQL_ROW values = result ? mysql_fetch_row(result.get()) : nullptr) {
    const unsigned long* lengths = mysql_fetch_lengths(result.get());
    auto& row = rows.emplace_back();
    for (unsigned field = 0; field < mysql_num_fields(result.get()); ++field) {
      row.emplace_back(values[field] ? values[field] : "", lengths[field]);
    }
  }
  return rows;
}

ConnectorSession::ConnectorSession(const Address& address, bool reconnects) try {
  sql::ConnectOptionsMap options;
  options["hostName"] = fmt::format("tcp://{}:{}", kHost, address.port);
  options["userName"] = address.user;
  options["password"] = address.password;
  options["schema"] = address.database;
  options["OPT_RECONNECT"] = reconnects;
  handle_.reset(mysql_driver().connect(options));
} catch (const sql::SQLException& error) {
  throw error_of(error);
}

ConnectorSession::~ConnectorSession() = default;

Rows ConnectorSession::exec(const std::string& sql) try {
  const std::unique_ptr<sql::Statement> statement(handle_->createStatement());
  Rows rows;
  if (!statement->execute(sql)) return rows;
  const std::unique_ptr<sql::ResultSet> result(statement->getResultSet());
  while (result->next()) {
    auto& row = rows.emplace_back();
    for (unsigned field = 1; field <= result->getMetaData()->getColumnCount(); ++field) {
      row.push_back(result->getString(field).asStdString());
    }
  }
  return rows;
} catch (const sql::SQLException& error) {
  throw error_of(error);
}

std::unique_ptr<Session> connect(const Address& address) {
  if (address.dialect == Dialect::MySQL) return std::make_unique<MysqlSession>(address);
  return std::make_unique<PostgresSession>(address);
}

}  // namespace tmd::test
