// adapters/mysql/connector_c_driver.cpp: carries statements over a MYSQL* that someone else owns.
#include <tmd/mysql.hpp>

#include <sys/socket.h>

#include <utility>

#include "adapters/mysql/connector_c.hpp"

namespace tmd {
namespace {

class ConnectorCConnection final : public PipelinedConnection {
 public:
  explicit ConnectorCConnection(MYSQL* connection)
      : connection_(connection), no_reconnect_(connection) {}

  Dialect dialect() const override { return Dialect::MySQL; }

  State state() const override {
    if (!connected()) return State::Broken;
    if (mysql_errno(connection_) != 0) return State::Unknown;  // an error carries no status flags
    unsigned status = 0;
    mariadb_get_infov(connection_, MARIADB_CONNECTION_SERVER_STATUS, &status);
    return (status & SERVER_STATUS_IN_TRANS) != 0 ? State::InTransaction : State::Idle;
  }

  std::optional<DatabaseError> last_error() const override {
    return detail::last_error_of(connection_);
  }

  // With reconnects on, Connector/C takes a reply that has come early for the end of the
  // connection.
  void send(std::span<const std::string> statements) override {
    no_reconnect_.renew();
    for (const std::string& statement : statements) {
      if (mysql_send_query(connection_, statement.data(), statement.size()) != 0) {
        send_error_ = last_error();
        break;
      }
      ++unanswered_;
    }
    // A query by the application now fails as "out of sync", and cannot read these replies as its
    // own.
    if (unanswered_ > 0) connection_->status = MYSQL_STATUS_GET_RESULT;
  }

  std::vector<Result> receive(Deadline deadline) override {
    if (unanswered_ > 0) connection_->status = MYSQL_STATUS_READY;
    if (unanswered_ > 1 && connected()) mysql::await_replies(connection_, unanswered_, deadline);
    mysql::wait_deadline = deadline;
    mysql_optionsv(connection_, MARIADB_OPT_IO_WAIT, &mysql::wait_until_deadline);
    std::vector<Result> results;
    for (int left = std::exchange(unanswered_, 0); left > 0 && connected(); --left) {
      results.push_back(read_result());
    }
    mysql_optionsv(connection_, MARIADB_OPT_IO_WAIT, nullptr);
    if (send_error_) results.push_back({.error = std::exchange(send_error_, std::nullopt)});
    return results;
  }

  // Connector/C drops the connection, and says so from then on, when a command finds it shut.
  void close() noexcept override {
    if (!connected()) return;
    ::shutdown(static_cast<int>(mysql_get_socket(connection_)), SHUT_RDWR);
    mysql_ping(connection_);
  }

 private:
  bool connected() const { return static_cast<int>(mysql_get_socket(connection_)) >= 0; }

  Result read_result() {
    if (mysql_read_query_result(connection_) != 0) return {.error = last_error()};
    return detail::stored_result(connection_);
  }

  MYSQL* connection_;
  mysql::NoReconnect no_reconnect_;
  int unanswered_ = 0;
  std::optional<DatabaseError> send_error_;
};

}  // namespace

std::unique_ptr<PipelinedConnection> Driver<MYSQL>::borrow(MYSQL* connection) {
  if (!mysql::belongs_to_connector_c(connection)) {
    throw detail::mixed_mysql_libraries(
        "the program was compiled for MariaDB Connector/C, and runs on Oracle's libmysqlclient");
  }
  return std::make_unique<ConnectorCConnection>(connection);
}

}  // namespace tmd
