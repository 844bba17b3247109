// client/c/drivers/mysql.cpp: all of libtmd-mysql.
#include <tmd/mysql.h>

#include <mysqld_error.h>

#include <tmd/mysql.hpp>

#include "adapters/mysql/connect.hpp"
#include "client/c/tx/link.hpp"
#include "xa/problem.hpp"

namespace tmd::c {
namespace {

class MysqlLink final : public Link {
 public:
  explicit MysqlLink(const xa::ResourceConfig& config) : endpoint_(mysql::parse_url(config.url)) {
    if (config.password) endpoint_.password = config.password;
    mysql_init(&connection_);
  }

  MysqlLink(const MysqlLink&) = delete;
  MysqlLink& operator=(const MysqlLink&) = delete;
  ~MysqlLink() override { mysql_close(&connection_); }

  void connect() override {
    renew();
    try {
      mysql::connect(&connection_, endpoint_, CLIENT_MULTI_RESULTS);
    } catch (const xa::Problem& problem) {
      renew();  // it may be open without the TLS that was asked for
      throw xa::ResourceError(problem.what());
    }
  }

  tmd_handle handle() override { return tmd_mysql(&connection_); }
  bool broken() override { return static_cast<int>(mysql_get_socket(&connection_)) < 0; }
  bool doomed() override { return broken() || mysql_errno(&connection_) == ER_LOCK_DEADLOCK; }

 private:
  void renew() {
    mysql_close(&connection_);
    mysql_init(&connection_);
  }

  mysql::Endpoint endpoint_;
  MYSQL connection_{};
};

constinit Linker mysql_linker{mysql::is_url, make_link<MysqlLink>};

[[gnu::constructor]] void add_mysql_linker() { tmd_private_add_linker(&mysql_linker); }

}  // namespace
}  // namespace tmd::c

tmd_handle tmd_mysql(MYSQL* connection) { return {&tmd::c::kDriver<MYSQL>, connection}; }

MYSQL* tmd_tx_mysql(const char* resource) {
  return static_cast<MYSQL*>(tmd_private_connection(&tmd::c::kDriver<MYSQL>, resource));
}
