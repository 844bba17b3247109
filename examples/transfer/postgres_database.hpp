// An ordinary libpq connection. All that tmd needs of it is handle().
#pragma once

#include <libpq-fe.h>

#include <memory>
#include <stdexcept>
#include <string>

#include <tmd/postgres.hpp>

#include "login.hpp"

class PostgresDatabase {
 public:
  explicit PostgresDatabase(const Login& login)
      : resource(login.resource),
        connection_(PQsetdbLogin(login.host.c_str(), login.port.c_str(), nullptr, nullptr,
                                 login.database.c_str(), login.user.c_str(), nullptr),
                    PQfinish) {
    if (PQstatus(handle()) != CONNECTION_OK) throw std::runtime_error(PQerrorMessage(handle()));
  }

  PGconn* handle() { return connection_.get(); }

  void execute(const std::string& sql) {
    PGresult* result = PQexec(handle(), sql.c_str());
    const bool done = PQresultStatus(result) == PGRES_COMMAND_OK;
    PQclear(result);
    if (!done) throw std::runtime_error(PQerrorMessage(handle()));
  }

  const std::string resource;

 private:
  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_;
};
