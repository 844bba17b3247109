// tests/support/pooler.hpp: a throw-away PgBouncer, set up as examples/drivers/pgbouncer.ini is.
#pragma once

#include <string>

#include "tests/support/service.hpp"
#include "tests/support/sessions.hpp"
#include "tests/support/sockets.hpp"

namespace tmd::test {

// Running once it is constructed.
class Pooler final : public Service {
 public:
  // `settings` are further lines of its [pgbouncer] section.
  Pooler(Address database, int pool_size, std::string settings = {});

  const Address& address() const { return address_; }

  // How many clients are queued for a server connection.
  int waiting() const;

  // Its clients stay connected, and their next transactions go there.
  void redirect(Address database);

 private:
  Command prepare_launch() override;
  bool ready() const override;
  void write_config() const;
  Rows console(const std::string& command) const;

  Port port_;
  Address address_;
  Address database_;
  int pool_size_;
  std::string settings_;
};

}  // namespace tmd::test
