// adapters/mysql/connector_c_driver.cpp: carries statements over a MYSQL* that someone else owns.
#include <tmd/mysql.hpp>

#include <sys/socket.h>

#include <utility>

#include "adapters/common/socket_wait.hpp"

namespace tmd {
namespace {

// Connector/C gives its wait hook no context.
thread_local PipelinedConnection::Deadline wait_deadline;

int wait_until_deadline(my_socket socket, my_bool reading, int /*its_own_timeout*/) {
  return adapters::wait_for_socket(socket, reading ? POLLIN : POLLOUT, wait_deadline) ? 1 : 0;
}

class ConnectorCConnection final : public PipelinedConnection {
 public:
  // After a silent reconnect, the application's statements would commit one by one.
  explicit ConnectorCConnection(MYSQL* connection) : connection_(connection) {
    mysql_get_optionv(connection_, MYSQL_OPT_RECONNECT, &reconnects_);
    if (reconnects_) set_reconnect(false);
  }

  ConnectorCConnection(const ConnectorCConnection&) = delete;
  ConnectorCConnection& operator=(const ConnectorCConnection&) = delete;

  ~ConnectorCConnection() override {
    if (reconnects_) set_reconnect(true);
  }

  Dialect dialect() const override { return Dialect::MySQL; }

  State state() const override {
    if (!connected()) return State::Broken;
    if (mysql_errno(connection_) != 0) return State::Unknown;  // an error carries no status flags
    unsigned status = 0;
    mariadb_get_infov(connection_, MARIADB_CONNECTION_SERVER_STATUS, &status);
    return (status & SERVER_STATUS_IN_TRANS) != 0 ? State::InTransaction : State::Idle;
  }

  std::optional<DatabaseError> last_error() const override {
    if (mysql_errno(connection_) == 0) return std::nullopt;
    return DatabaseError{mysql_sqlstate(connection_), static_cast<int>(mysql_errno(connection_)),
                         mysql_error(connection_)};
  }

  void send(std::span<const std::string> statements) override {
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
    wait_deadline = deadline;
    mysql_optionsv(connection_, MARIADB_OPT_IO_WAIT, &wait_until_deadline);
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

  void set_reconnect(my_bool reconnect) {
    mysql_optionsv(connection_, MYSQL_OPT_RECONNECT, &reconnect);
  }

  Result read_result() {
    if (mysql_read_query_result(connection_) != 0) return {.error = last_error()};
    Result result;
    if (mysql_field_count(connection_) == 0) return result;
    const std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)> rows(
        mysql_store_result(connection_), mysql_free_result);
    if (!rows) return {.error = last_error()};
    while (MYSQL_ROW row = mysql_fetch_row(rows.get())) {
      const unsigned long* lengths = mysql_fetch_lengths(rows.get());
      std::vector<std::string>& values = result.rows.emplace_back();
      for (unsigned column = 0; column < mysql_num_fields(rows.get()); ++column) {
        values.emplace_back(row[column] ? row[column] : "", lengths[column]);
      }
    }
    return result;
  }

  MYSQL* connection_;
  my_bool reconnects_ = false;
  int unanswered_ = 0;
  std::optional<DatabaseError> send_error_;
};

}  // namespace

std::unique_ptr<PipelinedConnection> Driver<MYSQL>::borrow(MYSQL* connection) {
  return std::make_unique<ConnectorCConnection>(connection);
}

}  // namespace tmd
