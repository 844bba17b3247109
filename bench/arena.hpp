// bench/arena.hpp: the servers, daemons and connections that the contenders of a benchmark share.
//
// A transfer updates one row of "accounts" in each database, by plain-text SQL.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "tests/support/daemon.hpp"
#include "tests/support/servers.hpp"

namespace tmd::bench {

inline constexpr int kRows = 100'000;

enum class Disk { Local, Slow };  // the slow one adds 1 ms to each sync

const char* title_of(Disk disk);

// The two halves of a transfer.
std::string debit(int row);
std::string credit(int row);

// One client's connections, which all contenders use in turn.
struct Desk {
  Desk(const test::Address& orders, const test::Address& stock) : orders(orders), stock(stock) {}

  test::PostgresSession orders;
  test::MysqlSession stock;
};

class Arena {
  test::TempDir folder_;

 public:
  explicit Arena(Disk disk);

  const Disk disk;
  const test::Environment environment;  // gives a process that disk

  const test::PostgresServer postgres;
  const test::MysqlServer mysql;
  const test::Address orders;
  const test::Address stock;

  // With the resources "orders" and "stock", and `more`. It lives as long as the arena.
  test::Daemon& start_daemon(std::string settings, std::vector<test::DaemonResource> more = {});

  // One with default settings.
  test::Daemon& daemon();

  Desk& desk(int client);

 private:
  std::deque<test::Daemon> daemons_;
  test::Daemon* default_daemon_ = nullptr;
  std::deque<Desk> desks_;
};

}  // namespace tmd::bench
