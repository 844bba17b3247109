#include "bench/arena.hpp"

#include <utility>

#include "bench/figures.hpp"

namespace tmd::bench {
namespace {

// The servers may run as "nobody", who cannot read every build folder.
test::Environment environment_for(Disk disk, const test::TempDir& folder) {
  namespace fs = std::filesystem;
  if (disk == Disk::Local) return {};
  const fs::path shim = folder / "slow_sync.so";
  fs::copy_file(TMD_SLOW_SYNC, shim);
  fs::permissions(folder.path(), fs::perms::others_exec, fs::perm_options::add);
  fs::permissions(shim, fs::perms::others_read, fs::perm_options::add);
  return {{"LD_PRELOAD", shim}};
}

test::Address create_accounts(const test::Server& server) {
  test::Address database = server.create_database("bench");
  const auto session = test::connect(database);
  session->exec("CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT NOT NULL)");
  std::string rows;
  for (int id = 1; id <= kRows; ++id) rows += fmt::format(",({}, 0)", id);
  session->exec("INSERT INTO accounts VALUES " + rows.substr(1));
  session->exec(database.dialect == Dialect::MySQL ? "ANALYZE TABLE accounts"
                                                   : "VACUUM ANALYZE accounts");
  return database;
}

// A server that syncs in another way, such as with O_DSYNC, would slip past the shim.
void require_slow_commits(const test::Address& database) {
  const auto session = test::connect(database);
  for (int row = 1; row <= 100; ++row) {
    const auto start = Clock::now();
    session->exec(credit(row));
    if (milliseconds_since(start) < 1) {
      throw std::runtime_error("a server committed in under 1 ms, so its syncs are not slowed");
    }
  }
}

}  // namespace

const char* title_of(Disk disk) {
  return disk == Disk::Local
             ? "This machine's disk"
             : "With 1 ms added to each fsync, fdatasync and msync of every process";
}

std::string debit(int row) {
  return fmt::format("UPDATE accounts SET balance = balance - 1 WHERE id = {}", row);
}

std::string credit(int row) {
  return fmt::format("UPDATE accounts SET balance = balance + 1 WHERE id = {}", row);
}

Arena::Arena(Disk disk)
    : disk(disk),
      environment(environment_for(disk, folder_)),
      postgres({{"--wal_sync_method=fdatasync"}, environment}),
      mysql({.environment = environment}),
      orders(create_accounts(postgres)),
      stock(create_accounts(mysql)) {
  if (disk == Disk::Local) return;
  require_slow_commits(orders);
  require_slow_commits(stock);
}

test::Daemon& Arena::start_daemon(std::string settings, std::vector<test::DaemonResource> more) {
  more.insert(more.begin(), {{"orders", orders.url()}, {"stock", stock.url()}});
  daemons_.emplace_back(test::DaemonOptions{std::move(more), std::move(settings), environment});
  daemons_.back().start();
  return daemons_.back();
}

test::Daemon& Arena::daemon() {
  if (!default_daemon_) default_daemon_ = &start_daemon("");
  return *default_daemon_;
}

Desk& Arena::desk(int client) {
  while (std::ssize(desks_) <= client) desks_.emplace_back(orders, stock);
  return desks_[client];
}

}  // namespace tmd::bench
