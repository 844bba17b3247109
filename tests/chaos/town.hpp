// tests/chaos/town.hpp: everything that the chaos run can break: two servers, a daemon, customers,
// and the networks between them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tests/chaos/audit.hpp"
#include "tests/chaos/dice.hpp"
#include "tests/support/proxy.hpp"

namespace tmd::test {

// Each member belongs to the one thread that breaks it.
class Town {
 public:
  explicit Town(std::uint32_t seed);

  // Alternates between the overlapped and the classic path.
  void start_daemon();
  bool overlapped(const std::string& id) const;

  // Kills the customer if it is still there, and keeps its testimony.
  void replace(std::unique_ptr<Process>& customer);

  // Sends the customers home, waits for recovery, and audits.
  Findings close();

  const Testimony& testimony() const { return testimony_; }
  void save_logs(const std::filesystem::path& folder) const;

  PostgresServer postgres;
  MysqlServer mysql;
  Bank bank{postgres, mysql};
  Proxy daemon_to_postgres{postgres.port()};
  Proxy daemon_to_mysql{mysql.port()};
  Daemon daemon{{}};
  Proxy clients_to_postgres{postgres.port()};
  Proxy clients_to_mysql{mysql.port()};
  Proxy clients_to_daemon{daemon.socket()};
  std::vector<std::unique_ptr<Process>> customers;

 private:
  void debrief(Process& customer, int expected_status);
  std::filesystem::path closing_sign() const { return daemon.folder() / "closed"; }

  Dice seeds_;
  std::map<std::uint32_t, bool> overlap_;  // by incarnation
  Testimony testimony_;
  Findings findings_;
};

}  // namespace tmd::test
