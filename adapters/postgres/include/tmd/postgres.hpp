// tmd/postgres.hpp: lets Transaction::enlist() take a libpq PGconn*. Link tmd::postgres.
#pragma once

#include <memory>

#include <libpq-fe.h>

#include <tmd/connection.hpp>

namespace tmd {

template <>
struct Driver<PGconn> {
  static std::unique_ptr<PipelinedConnection> borrow(PGconn* connection);
};

}  // namespace tmd
