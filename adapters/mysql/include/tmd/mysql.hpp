// tmd/mysql.hpp: lets Transaction::enlist() take a MYSQL* of MariaDB Connector/C, or an
// sql::Connection* of MySQL Connector/C++. Link tmd::mysql, and Connector/C++ only if you use it.
#pragma once

#include <memory>

#include <mysql.h>

#include <tmd/connection.hpp>

namespace sql {
class Connection;
}

namespace tmd {

template <>
struct Driver<MYSQL> {
  static std::unique_ptr<PipelinedConnection> borrow(MYSQL* connection);
};

template <>
struct Driver<sql::Connection> {
  static std::unique_ptr<Connection> borrow(sql::Connection* connection);
};

}  // namespace tmd
