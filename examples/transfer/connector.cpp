// Pays from PostgreSQL to MySQL or MariaDB, through MySQL Connector/C++.
#include <cppconn/driver.h>
#include <cppconn/statement.h>

#include <memory>

#include <tmd/mysql.hpp>

#include "transfer.hpp"

class ConnectorDatabase {
 public:
  explicit ConnectorDatabase(const Login& login)
      : resource(login.resource),
        connection_(get_driver_instance()->connect("tcp://" + login.host + ":" + login.port,
                                                   login.user, mysql_password())) {
    connection_->setSchema(login.database);
  }

  sql::Connection* handle() { return connection_.get(); }

  void execute(const std::string& sql) {
    std::unique_ptr<sql::Statement>(connection_->createStatement())->execute(sql);
  }

  const std::string resource;

 private:
  std::unique_ptr<sql::Connection> connection_;
};

int main(int argc, char** argv) { return transfer<ConnectorDatabase>({argv + 1, argv + argc}); }
