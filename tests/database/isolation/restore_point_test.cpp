// tmctl restore-point, and a real recovery of both databases to one.
#include <fmt/format.h>

#include "tests/database/isolation/load.hpp"
#include "tests/database/tmctl/tmctl.hpp"
#include "xa/tmd.pb.h"

namespace tmd::test {
namespace {

using RestorePoint = Tmctl;

// From the start of the source's binary log. `position` is FILE:OFFSET.
void replay_until(const MysqlServer& target, const MysqlServer& source,
                  const std::string& position) {
  const bool mariadb = target.is_mariadb();
  const char* from = mariadb ? "MASTER" : "SOURCE";
  const std::string file = position.substr(0, position.find(':'));
  const std::string offset = position.substr(file.size() + 1);
  target.exec(fmt::format(
      "CHANGE {0} TO {1}_HOST = '127.0.0.1', {1}_PORT = {2}, {1}_USER = 'tmd', {1}_PASSWORD = "
      "'{3}', {4}",
      mariadb ? "MASTER" : "REPLICATION SOURCE", from, source.port(), source.address().password,
      mariadb ? "MASTER_USE_GTID = no" : "GET_SOURCE_PUBLIC_KEY = 1"));
  target.exec(fmt::format("START REPLICA UNTIL {0}_LOG_FILE = '{1}', {0}_LOG_POS = {2}", from, file,
                          offset));
  ASSERT_TRUE(eventually([&] {
    const Rows status = target.exec("SHOW REPLICA STATUS");
    constexpr std::size_t kApplierRuns = 11;
    constexpr std::size_t kApplied = 21;
    return status.at(0).at(kApplierRuns) == "No" && status[0].at(kApplied) == offset;
  }));
}

TEST(Recovery, OfBothDatabasesToARestorePointAddsUp) {
  const PostgresServer postgres({{"--wal_keep_size=1GB"}});
  const MysqlServer mysql({{"--log-bin=binlog", "--binlog-format=ROW"}});
  const Bank bank(postgres, mysql);
  PostgresServer restored_postgres(StandbyOf{postgres});
  restored_postgres.stop();
  Daemon daemon(with_all_routes(bank.orders, bank.stock, true));
  daemon.options.settings = kLongGate;
  daemon.start();

  wire::RestorePoint point;
  {
    const Load load(bank, Client(daemon.socket()));
    ASSERT_TRUE(load.commits(100));
    const Finished made = daemon.tmctl({"--json", "restore-point", "noon"});
    ASSERT_EQ(made.status, 0) << made.err;
    point = from_json<wire::RestorePoint>(made.out);
    ASSERT_TRUE(load.commits(100));
  }
  EXPECT_THAT(daemon.tmctl({"audit", "--action", "restore-point"}).out,
              testing::HasSubstr("stock: " + point.positions().at("stock")));

  restored_postgres.options.arguments = {"--recovery_target_lsn=" + point.positions().at("orders"),
                                         "--recovery_target_action=promote"};
  restored_postgres.start();
  ASSERT_TRUE(eventually(
      [&] { return restored_postgres.exec("SELECT pg_is_in_recovery()").at(0).at(0) == "f"; }));
  const MysqlServer restored_mysql({{"--server-id=2"}});
  replay_until(restored_mysql, mysql, point.positions().at("stock"));

  // What is prepared is invisible, just as it is once it has been rolled back.
  const auto orders = connect(restored_postgres.address(bank.orders.database));
  const auto stock = connect(restored_mysql.address(bank.stock.database));
  EXPECT_EQ(money_in(*orders, *stock), kAllMoney);
  const std::vector<std::string> entered = orders->column("SELECT id FROM ledger");
  EXPECT_THAT(stock->column("SELECT id FROM ledger"), testing::UnorderedElementsAreArray(entered));
  EXPECT_GT(entered.size(), 0U);
  EXPECT_LT(std::ssize(entered), connect(bank.orders)->number("SELECT COUNT(*) FROM ledger"));
}

TEST_F(RestorePoint, IsRefusedWithTheCause) {
  teller.transfer(client);
  expect_failure(daemon.tmctl({"restore-point", "it's"}), 1, "ASCII letters");
  expect_failure(daemon.tmctl({"restore-point", "a", "--resource", "no"}), 1, "no resource \"no\"");
  if (mysql.is_mariadb()) {
    expect_failure(daemon.tmctl({"restore-point", "a"}), 1, "on \"stock\", the binary log is off");
  }
  EXPECT_THAT(daemon.tmctl({"restore-point", "b", "--resource", "orders"}).out,
              testing::ContainsRegex("orders +[0-9A-F]+/[0-9A-F]+\n"));
}

}  // namespace
}  // namespace tmd::test
