// The programs of examples/drivers, each to every ending.
#include <atomic>
#include <csignal>

#include "tests/fixtures/checks.hpp"
#include "tests/support/pooler.hpp"
#include "tests/support/proxy.hpp"

namespace tmd::test {
namespace {

using testing::HasSubstr;

class DriverExample : public BankTest {
 protected:
  // The examples keep no ledger.
  DriverExample() { skip_ending_check(); }

  Command command(const std::string& program, const std::string& ending) const {
    Command command{{built_program(program), ending, daemon.socket()},
                    {{"PGPASSWORD", orders.password}, {"MYSQL_PWD", stock.password}}};
    for (const auto& [resource, database] : {std::pair("orders", orders), {"stock", stock}}) {
      command.arguments.insert(
          command.arguments.end(),
          {resource, "127.0.0.1", std::to_string(database.port), database.user, database.database});
    }
    return command;
  }

  void expect_moved(std::int64_t amount) const {
    EXPECT_TRUE(eventually([&] {
      return bank.prepared().empty() && !is_locked(bank.orders) && !is_locked(bank.stock);
    }));
    EXPECT_EQ(balance(bank.orders), kOpeningBalance - amount);
    EXPECT_EQ(balance(bank.stock), kOpeningBalance + amount);
  }

  void expect_failure(const Command& command, const std::string& cause) const {
    const Finished finished = run(command);
    EXPECT_EQ(finished.status, 1);
    EXPECT_THAT(finished.err, testing::ContainsRegex(cause));
  }

  void play_every_ending(const std::string& program) {
    EXPECT_THAT(must_run(command(program, "rollback")), HasSubstr("rolled back tmd1-"));
    expect_moved(0);
    expect_failure(command(program, "stray-commit"), "only.tmd|XAER_RMFAIL");
    expect_moved(0);
    EXPECT_THAT(must_run(command(program, "commit")), HasSubstr("committed tmd1-"));
    expect_moved(10);

    kill_at(program, "XA PREPARE");
    expect_moved(10);
    kill_at(program, "XA COMMIT");
    expect_moved(20);
  }

  // The server never gets the statement.
  void kill_at(const std::string& program, const std::string& statement) {
    std::atomic<bool> arrived = false;
    std::atomic<bool> killed = false;
    link.before(statement, [&] {
      arrived = true;
      EXPECT_TRUE(eventually([&] { return killed.load(); }));
      arrived = false;
      return Proxy::Verdict::Cut;
    });
    Process example(command(program, "commit"));
    EXPECT_TRUE(eventually([&] { return arrived.load(); })) << example.err();
    example.kill();
    killed = true;
    EXPECT_EQ(example.wait(), kSignalled + SIGKILL);
    EXPECT_TRUE(eventually([&] { return !arrived; }));
  }

  void play_a_lost_connection(const std::string& program) {
    link.before("UPDATE accounts", Proxy::lose);
    expect_failure(command(program, "commit"), "gone away|Lost connection");
    expect_moved(0);
  }

  Proxy link{bank.stock.port};
  Address orders = bank.orders;
  Address stock = bank.stock.via(link.port());
};

TEST_F(DriverExample, Libpqxx) { play_every_ending("example_pqxx"); }

TEST_F(DriverExample, Prefork) { play_every_ending("example_prefork"); }

TEST_F(DriverExample, PgBouncer) {
  const Pooler pooler(bank.orders, 1);
  orders = pooler.address();
  play_every_ending("example_plain");
}

TEST_F(DriverExample, Reconnecting) {
  play_a_lost_connection("example_reconnecting");
  play_every_ending("example_reconnecting");
}

#ifdef TMD_OTHER_DRIVERS
TEST_F(DriverExample, CurrentLibpqxx) { play_every_ending("example_pqxx_current"); }

TEST_F(DriverExample, OraclesLibmysqlclient) {
  play_a_lost_connection("example_reconnecting_oracle");
  expect_failure(command("example_reconnecting_oracle", "stray-commit"), "XAER_RMFAIL");
  play_every_ending("example_plain_oracle");
}

TEST_F(DriverExample, AMixOfTheTwoMysqlLibrariesIsRefused) {
  expect_failure(command("mixed_oracle_header", "commit"), "compiled for Oracle.*runs on MariaDB");
  expect_failure(command("mixed_oracle_library", "commit"), "compiled for MariaDB.*runs on Oracle");
  expect_moved(0);
}
#endif

}  // namespace
}  // namespace tmd::test
