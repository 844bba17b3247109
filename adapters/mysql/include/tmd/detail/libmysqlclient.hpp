// tmd/detail/libmysqlclient.hpp: carries statements over a MYSQL* of Oracle's libmysqlclient.
//
// It is compiled with the application, against the application's own mysql.h. That library reads
// each reply before it sends again, so this driver blocks.
#pragma once

#include <sys/socket.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <tmd/detail/mysql_api.hpp>

namespace tmd {
namespace detail {

class LibmysqlclientConnection final : public Connection {
 public:
  // After a silent reconnect, the application's statements would commit one by one. mysql_options()
  // would print a warning each time.
  explicit LibmysqlclientConnection(MYSQL* connection)
      : connection_(connection), reconnects_(std::exchange(connection->reconnect, false)) {}

  LibmysqlclientConnection(const LibmysqlclientConnection&) = delete;
  LibmysqlclientConnection& operator=(const LibmysqlclientConnection&) = delete;

  ~LibmysqlclientConnection() override {
    if (reconnects_) connection_->reconnect = true;
  }

  Dialect dialect() const override { return Dialect::MySQL; }

  State state() const override { return connection_->net.vio ? State::Unknown : State::Broken; }

  std::optional<DatabaseError> last_error() const override { return last_error_of(connection_); }

  Result run(const std::string& sql) override {
    if (mysql_real_query(connection_, sql.data(), sql.size()) == 0) {
      return stored_result(connection_);
    }
    return {.tag = {}, .rows = {}, .error = last_error()};
  }

  // The library drops the connection, and says so from then on, when a command finds it shut.
  void close() noexcept override {
    if (state() == State::Broken) return;
    ::shutdown(connection_->net.fd, SHUT_RDWR);
    mysql_ping(connection_);
  }

 private:
  MYSQL* connection_;
  bool reconnects_;
};

}  // namespace detail

template <>
struct Driver<MYSQL> {
  // Throws UsageError.
  static std::unique_ptr<Connection> borrow(MYSQL* connection) {
    if (detail::calls_reach_connector_c()) {
      throw detail::mixed_mysql_libraries(
          "the program was compiled for Oracle's libmysqlclient, and runs on MariaDB Connector/C");
    }
    return std::make_unique<detail::LibmysqlclientConnection>(connection);
  }
};

}  // namespace tmd
