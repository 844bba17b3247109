// An ordinary connection of the MySQL C API. All that tmd needs of it is handle().
#pragma once

#include <mysql.h>

#include <memory>
#include <stdexcept>
#include <string>

#include <tmd/mysql.hpp>

#include "login.hpp"

class MysqlDatabase {
 public:
  explicit MysqlDatabase(const Login& login) : resource(login.resource) {
    if (!mysql_real_connect(handle(), login.host.c_str(), login.user.c_str(), mysql_password(),
                            login.database.c_str(), std::stoi(login.port), nullptr, 0)) {
      throw std::runtime_error(mysql_error(handle()));
    }
  }

  MYSQL* handle() { return connection_.get(); }

  // MySQL undoes only the statement that failed, so it is the exception that rolls back the rest.
  void execute(const std::string& sql) {
    if (mysql_query(handle(), sql.c_str()) != 0) throw std::runtime_error(mysql_error(handle()));
  }

  const std::string resource;

 private:
  std::unique_ptr<MYSQL, void (*)(MYSQL*)> connection_{mysql_init(nullptr), mysql_close};
};
