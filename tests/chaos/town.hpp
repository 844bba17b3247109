// tests/chaos/town.hpp: everything that the chaos run can break: two servers, one daemon or a group
// of three on etcd, customers, and the networks between them.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tests/chaos/audit.hpp"
#include "tests/chaos/dice.hpp"
#include "tests/chaos/workload.hpp"
#include "tests/support/etcd.hpp"

namespace tmd::test {

// A daemon, and its networks.
struct Office {
  Office(const Server& postgres, const Server& mysql)
      : to_postgres(postgres.port()), to_mysql(mysql.port()) {}

  Proxy to_postgres;
  Proxy to_mysql;
  std::deque<Proxy> to_etcd;  // one for each member
  Daemon daemon{{}};
  Proxy from_clients{daemon.socket()};
};

// Each member belongs to the one thread that breaks it.
class Town {
 public:
  Town(std::uint32_t seed, bool replicated, std::chrono::seconds retention,
       const std::vector<Workload::Maker>& makers);

  // Alternates between the overlapped and the classic path.
  void start_daemon(Office& office);
  bool overlapped(const std::string& id) const;

  // Waits until an incarnation later than this one takes sessions. Throws if none does.
  Office& leader(std::uint32_t after = 0);
  std::uint32_t incarnation() const { return incarnation_; }  // that leader() found
  int changes_of_leader() const { return changes_; }          // that it saw; for any thread

  // Kills the customer if it is still there, and keeps its testimony.
  void replace(std::unique_ptr<Process>& customer);

  // Sends the customers home, waits for recovery, and audits.
  Findings close();

  const Testimony& testimony() const { return testimony_; }
  void save_logs(const std::filesystem::path& folder) const;

  PostgresServer postgres;
  MysqlServer mysql;
  Bank bank{postgres, mysql};
  std::optional<EtcdCluster> etcd;
  std::deque<Office> offices;
  Proxy clients_to_postgres{postgres.port()};
  Proxy clients_to_mysql{mysql.port()};
  std::vector<std::unique_ptr<Process>> customers;
  std::vector<std::unique_ptr<Workload>> workloads;

 private:
  std::string etcd_settings_of(const Office& office) const;
  std::string addresses() const;
  void debrief(Process& customer, int expected_status);
  std::filesystem::path closing_sign() const { return offices[0].daemon.folder() / "closed"; }

  Dice seeds_;
  std::chrono::seconds retention_;
  int starts_ = 0;
  const Office* leader_ = nullptr;
  std::uint32_t incarnation_ = 0;
  std::atomic<int> changes_ = 0;
  std::map<std::uint32_t, bool> overlap_;  // by incarnation
  Testimony testimony_;
  Findings findings_;
};

}  // namespace tmd::test
