// tmd/mysql.hpp: lets Transaction::enlist() take a MYSQL* or an sql::Connection*.
//
//   MYSQL* of MariaDB Connector/C            link tmd::mysql
//   MYSQL* of Oracle's libmysqlclient        link tmd::libmysqlclient, and that library
//   sql::Connection* of MySQL Connector/C++  link tmd::mysql, and that library
#pragma once

#include <memory>

#include <mysql.h>

#include <tmd/connection.hpp>

#ifndef MARIADB_PACKAGE_VERSION
#if defined(MARIADB_BASE_VERSION) || MYSQL_VERSION_ID < 80000
#error "tmd needs the mysql.h of MariaDB Connector/C 3, or of Oracle's libmysqlclient 8 or later"
#endif
#include <tmd/detail/libmysqlclient.hpp>
#endif

namespace sql {
class Connection;
}

namespace tmd {

#ifdef MARIADB_PACKAGE_VERSION
template <>
struct Driver<MYSQL> {
  // Throws UsageError.
  static std::unique_ptr<PipelinedConnection> borrow(MYSQL* connection);
};
#endif

template <>
struct Driver<sql::Connection> {
  // Throws UsageError.
  static std::unique_ptr<Connection> borrow(sql::Connection* connection);
};

}  // namespace tmd
