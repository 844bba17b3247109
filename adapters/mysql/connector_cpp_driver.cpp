// adapters/mysql/connector_cpp_driver.cpp: carries statements over an sql::Connection* that someone
// else owns. It makes only virtual calls, so tmd::mysql needs no link to Connector/C++.
#include <tmd/mysql.hpp>

#include <cppconn/connection.h>
#include <cppconn/driver.h>
#include <cppconn/exception.h>
#include <cppconn/resultset.h>
#include <cppconn/statement.h>
#include <mysql_connection.h>

#include <string_view>
#include <typeinfo>

#include <tmd/detail/private_member.hpp>

#include "adapters/mysql/connector_c.hpp"

namespace tmd {
namespace detail {

struct NativeWrapper {
  friend auto member(NativeWrapper /*key*/);
};
template struct PrivateMember<NativeWrapper, &sql::mysql::MySQL_Connection::proxy>;

}  // namespace detail

namespace {

std::vector<std::vector<std::string>> rows_of(sql::ResultSet& source) {
  const unsigned columns = source.getMetaData()->getColumnCount();
  std::vector<std::vector<std::string>> rows;
  while (source.next()) {
    std::vector<std::string>& values = rows.emplace_back();
    for (unsigned column = 1; column <= columns; ++column) {
      values.push_back(source.getString(column).asStdString());
    }
  }
  return rows;
}

// Nothing unless this is Connector/C++ 1.1, whose layout no longer changes, on top of Connector/C.
// That build has no call that shows OPT_RECONNECT or changes it.
MYSQL* handle_inside(sql::Connection& connection) {
  struct Wrapper {  // its MySQL_NativeConnectionWrapper, which has no installed header
    void* virtual_table;
    boost::shared_ptr<void> library;
    MYSQL* handle;
  };
  if (std::string_view(typeid(connection).name()) != "N3sql5mysql16MySQL_ConnectionE") return {};
  sql::Driver& driver = *connection.getDriver();
  if (driver.getMajorVersion() != 1 || driver.getMinorVersion() != 1) return {};
  const auto& wrapper =
      static_cast<sql::mysql::MySQL_Connection&>(connection).*member(detail::NativeWrapper{});
  MYSQL* handle = reinterpret_cast<const Wrapper*>(wrapper.get())->handle;
  return mysql::belongs_to_connector_c(handle) ? handle : nullptr;
}

bool says_that_it_reconnects(sql::Connection& connection) try {
  bool reconnects = false;
  connection.getClientOption("OPT_RECONNECT", &reconnects);
  return reconnects;
} catch (const sql::SQLException&) {
  return false;
}

class ConnectorCppConnection final : public Connection {
 public:
  explicit ConnectorCppConnection(sql::Connection& connection) : connection_(connection) {
    if (connection.isClosed()) return;
    if (MYSQL* handle = handle_inside(connection)) {
      no_reconnect_.emplace(handle);
    } else if (says_that_it_reconnects(connection)) {
      throw UsageError(Misuse::InvalidConnection,
                       {.summary = "cannot enlist an sql::Connection*",
                        .detail = "OPT_RECONNECT is on, so its statements would commit one by one "
                                  "after a lost connection",
                        .hint = "Connect without that option."});
    }
  }

  ConnectorCppConnection(const ConnectorCppConnection&) = delete;
  ConnectorCppConnection& operator=(const ConnectorCppConnection&) = delete;

  ~ConnectorCppConnection() override {
    if (no_reconnect_ && connection_.isClosed()) no_reconnect_->forget();
  }

  Dialect dialect() const override { return Dialect::MySQL; }

  State state() const override { return connection_.isClosed() ? State::Broken : State::Unknown; }

  Result run(const std::string& text) override {
    try {
      const std::unique_ptr<sql::Statement> statement(connection_.createStatement());
      if (!statement->execute(text)) return {};
      const std::unique_ptr<sql::ResultSet> rows(statement->getResultSet());
      return {.rows = rows_of(*rows)};
    } catch (const sql::SQLException& error) {
      return {.error = DatabaseError{error.getSQLState(), error.getErrorCode(), error.what()}};
    }
  }

  void close() noexcept override {
    if (!connection_.isClosed()) connection_.close();
  }

 private:
  sql::Connection& connection_;
  std::optional<mysql::NoReconnect> no_reconnect_;
};

}  // namespace

std::unique_ptr<Connection> Driver<sql::Connection>::borrow(sql::Connection* connection) {
  return std::make_unique<ConnectorCppConnection>(*connection);
}

}  // namespace tmd
