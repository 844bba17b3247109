// adapters/postgres/libpq.hpp: what tmd's uses of libpq have in common.
#pragma once

#include <libpq-fe.h>

#include <string>
#include <string_view>

#include <tmd/connection.hpp>

#include "transport/socket_wait.hpp"

namespace tmd::postgres {

// libpq's own messages go on with guesses about the cause.
inline std::string first_line(std::string_view text) {
  return std::string(text.substr(0, text.find('\n')));
}

inline DatabaseError error_in(const PGresult* result) {
  const char* sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  if (!sqlstate) return {.message = first_line(PQresultErrorMessage(result))};
  DatabaseError error{.sqlstate = sqlstate};
  for (const char field : {PG_DIAG_MESSAGE_PRIMARY, PG_DIAG_MESSAGE_DETAIL, PG_DIAG_MESSAGE_HINT}) {
    const char* text = PQresultErrorField(result, field);
    if (!text) continue;
    if (!error.message.empty()) error.message += error.message.ends_with('.') ? " " : ". ";
    error.message += text;
  }
  return error;
}

// Until PQgetResult() would not block. False at the deadline, or if the connection is lost.
inline bool await_result(PGconn* connection, std::chrono::steady_clock::time_point deadline) {
  while (PQisBusy(connection) == 1) {
    const short events = PQflush(connection) == 1 ? POLLIN | POLLOUT : POLLIN;
    if (PQsocket(connection) < 0 ||
        !transport::wait_for_socket(PQsocket(connection), events, deadline) ||
        PQconsumeInput(connection) == 0) {
      return false;
    }
  }
  return true;
}

}  // namespace tmd::postgres
