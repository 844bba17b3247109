// conf/tmd-check-prepared, the alert that asks only the database.
#include "tests/fixtures/bank.hpp"

namespace tmd::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class PreparedAlert : public BankTest {
 protected:
  static Command check(const Address& database, const std::string& seconds = "0") {
    const bool postgresql = database.dialect == Dialect::PostgreSQL;
    return {{source_dir() / "conf/tmd-check-prepared", seconds, postgresql ? "psql" : "mariadb",
             postgresql ? "--dbname=" + database.database : "--no-defaults", "--host=127.0.0.1",
             "--port=" + std::to_string(database.port),
             (postgresql ? "--username=" : "--user=") + database.user},
            {{"PGPASSWORD", database.password}, {"MYSQL_PWD", database.password}}};
  }
};

TEST_F(PreparedAlert, FiresWhileTmdIsDeadAndEndsWhenItIsBack) {
  ForkedTransfer transfer(bank, daemon.socket(),
                          {before("XA COMMIT", pause_self), before("COMMIT PREPARED", pause_self)});
  ASSERT_TRUE(eventually([&] { return transfer.paused(); }));
  daemon.kill();
  transfer.kill();
  for (const Address& database : {bank.orders, bank.stock}) {
    const Finished stuck = run(check(database));
    EXPECT_EQ(stuck.status, 2) << stuck.err;
    EXPECT_THAT(stuck.out, testing::StartsWith("CRITICAL: branches prepared for over 0 s: 1\n"));
    EXPECT_THAT(stuck.out, HasSubstr(transfer.transaction_id()));
  }

  daemon.start();
  expect_committed(transfer.transaction_id());
  for (const Address& database : {bank.orders, bank.stock}) {
    EXPECT_THAT(must_run(check(database, "3600")), testing::StartsWith("OK"));
  }
}

// Its "sleep" ends the branch, as a commit between the two looks would.
TEST_F(PreparedAlert, IgnoresABranchThatPasses) {
  connect(bank.orders)->exec("BEGIN; PREPARE TRANSACTION 'passing'");
  const TempDir tools;
  write_file(tools / "sleep",
             "#!/bin/sh\npsql -Xqc \"ROLLBACK PREPARED 'passing'\" " + bank.orders.url());
  fs::permissions(tools / "sleep", fs::perms::owner_all);
  Command command = check(bank.orders, "10");
  command.environment["PATH"] = tools.path().string() + ":/usr/bin:/bin";
  EXPECT_THAT(must_run(command), testing::StartsWith("OK"));
  EXPECT_THAT(postgres.prepared(), testing::IsEmpty());
}

TEST_F(PreparedAlert, NeverTakesAFailureForAnEmptyList) {
  const Port unused;
  for (const Address& database : {bank.orders, bank.stock}) {
    EXPECT_EQ(run(check(database.via(unused.number()))).status, 3);
  }
}

}  // namespace
}  // namespace tmd::test
