// adapters/mysql/connector_cpp_driver.cpp: carries statements over an sql::Connection* that someone
// else owns. It makes only virtual calls, so tmd::mysql needs no link to Connector/C++.
#include <tmd/mysql.hpp>

#include <cppconn/connection.h>
#include <cppconn/exception.h>
#include <cppconn/resultset.h>
#include <cppconn/statement.h>

namespace tmd {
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

class ConnectorCppConnection final : public Connection {
 public:
  explicit ConnectorCppConnection(sql::Connection& connection) : connection_(connection) {}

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
};

}  // namespace

std::unique_ptr<Connection> Driver<sql::Connection>::borrow(sql::Connection* connection) {
  return std::make_unique<ConnectorCppConnection>(*connection);
}

}  // namespace tmd
