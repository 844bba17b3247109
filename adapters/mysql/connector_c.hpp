// adapters/mysql/connector_c.hpp: for the drivers that have MariaDB Connector/C underneath.
#pragma once

#include <tmd/detail/mysql_api.hpp>

#include <ma_pvio.h>
#include <sys/socket.h>

#include "transport/socket_wait.hpp"

namespace tmd::mysql {

// Either library's MYSQL begins with a pointer to its socket's state, and only Connector/C's
// points back.
inline bool belongs_to_connector_c(const MYSQL* connection) {
  const MARIADB_PVIO* socket = connection->net.pvio;
  return detail::calls_reach_connector_c() && (socket == nullptr || socket->mysql == connection);
}

// For MARIADB_OPT_IO_WAIT. Connector/C gives that hook no context.
inline thread_local PipelinedConnection::Deadline wait_deadline;

inline int wait_until_deadline(my_socket socket, my_bool reading, int /*its_own_timeout*/) {
  return transport::wait_for_socket(socket, reading ? POLLIN : POLLOUT, wait_deadline) ? 1 : 0;
}

// Until that many may all be there. Waking for each reply would cost a context switch each.
inline void await_replies(MYSQL* connection, std::size_t replies,
                          PipelinedConnection::Deadline deadline) {
  constexpr int kShortestReply = 11;  // an OK packet
  const int socket = static_cast<int>(mysql_get_socket(connection));
  const auto wake_at = [socket](int bytes) {
    ::setsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes);
  };
  wake_at(static_cast<int>(replies) * kShortestReply);
  transport::wait_for_socket(socket, POLLIN, deadline);
  wake_at(1);
}

// While it exists, a connection that is lost stays lost. After a reconnect, the application's
// statements would commit one by one.
class NoReconnect {
 public:
  // Connector/C++ turns the option on by itself in isValid() and reconnect(). So the connection
  // also gets a protocol that only Windows has, which matters to nothing but a new attempt to
  // connect.
  explicit NoReconnect(MYSQL* connection) : connection_(connection) {
    mysql_get_optionv(connection_, MYSQL_OPT_RECONNECT, &reconnects_);
    mysql_get_optionv(connection_, MYSQL_OPT_PROTOCOL, &protocol_);
    renew();
  }

  NoReconnect(const NoReconnect&) = delete;
  NoReconnect& operator=(const NoReconnect&) = delete;

  ~NoReconnect() {
    if (connection_) set(reconnects_, protocol_);
  }

  // The application may have turned it on again since.
  void renew() { set(false, MYSQL_PROTOCOL_MEMORY); }

  // The handle is freed, or about to be.
  void forget() { connection_ = nullptr; }

 private:
  void set(my_bool reconnects, unsigned protocol) {
    mysql_optionsv(connection_, MYSQL_OPT_RECONNECT, &reconnects);
    mysql_optionsv(connection_, MYSQL_OPT_PROTOCOL, &protocol);
  }

  MYSQL* connection_;
  my_bool reconnects_ = false;
  unsigned protocol_ = MYSQL_PROTOCOL_DEFAULT;
};

}  // namespace tmd::mysql
