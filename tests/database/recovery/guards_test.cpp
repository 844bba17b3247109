// tmd refuses a database on which it could not keep its promises, before any work is at risk.
#include <fmt/format.h>

#include <sstream>

#include "tests/database/recovery/linked_bank.hpp"

namespace tmd::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Guard : public LinkedBank {
 protected:
  // Why the teller's connections cannot be enlisted.
  std::string refusal(Teller& refused) const {
    Transaction tx = client.begin();
    const auto error = thrown<RolledBack>([&] { refused.enlist(tx); });
    EXPECT_FALSE(error.retryable());
    EXPECT_EQ(condition_of(refused.orders), Condition::Idle);
    EXPECT_EQ(condition_of(*refused.stock), Condition::Idle);
    return error.what();
  }

  // An account with no privileges. Accounts outlive a test, so each is named after its bank.
  Address new_account(const Side& side, const std::string& role) const {
    const std::string name = role + '_' + side.address.database;
    side.server.exec(fmt::format("CREATE USER {} {} 'sesame'", name,
                                 side.is_postgres ? "PASSWORD" : "IDENTIFIED BY"));
    return side.address.as(name, "sesame");
  }

  void restart_daemon_as(const Side& side, const Address& account) {
    daemon.options.resources[side.is_postgres ? 0 : 1].url = account.url();
    daemon.restart();
  }

  // Runs the statements that a message recommends.
  static void follow_advice(const Side& side, const std::string& message) {
    const std::size_t advice = message.find("run: ");
    ASSERT_NE(advice, std::string::npos) << message;
    std::istringstream statements(message.substr(advice + 5));
    const auto dba = connect(side.address);
    for (std::string statement; std::getline(statements, statement, ';');) dba->exec(statement);
  }

  void expect_daemon_to_commit_on(const Side& side, Teller& application) {
    Session& session = side.is_postgres ? application.orders : *application.stock;
    const Receipt receipt =
        application.transfer(client, {}, {before(side.commit, [&] { borrow(session)->close(); })});
    expect_committed(receipt.id);
  }

  // Changes a setting of a MySQL server that tmd has accepted, and changes it back.
  void expect_refusal_while(const std::string& setting, int harmful, int sound) {
    teller.transfer(client);
    mysql.exec(fmt::format("SET GLOBAL {} = {}", setting, harmful));
    EXPECT_TRUE(eventually_shows(daemon, {"status"}, setting));
    const auto error = thrown<RolledBack>([&] { teller.transfer(client); });
    EXPECT_THAT(error.what(), HasSubstr(setting));
    mysql.exec(fmt::format("SET GLOBAL {} = {}", setting, sound));
    EXPECT_TRUE(eventually_shows(daemon, {"status"}, "stock +[A-Za-z]+ +ready"));
    expect_rolled_back(error.id());
    expect_committed(teller.transfer(client).id);
  }
};

TEST_F(Guard, RefusesPostgresWithoutFsync) {
  teller.transfer(client);
  restart_with(postgres, {"--fsync=off"});
  teller.orders = PostgresSession(bank.orders);
  EXPECT_THAT(refusal(teller), HasSubstr("fsync is off"));
  restart_with(postgres, {});
  expect_committed(Teller(bank).transfer(client).id);
}

TEST_F(Guard, RefusesMysqlThatDoesNotFlushAtCommit) {
  expect_refusal_while("innodb_flush_log_at_trx_commit", 0, 1);
  expect_refusal_while("innodb_flush_log_at_trx_commit", 2, 1);
}

TEST_F(Guard, RefusesMysqlThatDoesNotSyncItsBinaryLog) {
  const bool binlog_is_off = mysql.is_mariadb();
  if (binlog_is_off) restart_with(mysql, {"--log-bin=binlog"});
  teller.stock = connect(bank.stock);
  expect_refusal_while("sync_binlog", 0, 1);
  if (binlog_is_off) restart_with(mysql, {});
}

TEST_F(Guard, RefusesMysqlThatIsReadOnly) { expect_refusal_while("read_only", 1, 0); }

TEST_F(Guard, RefusesAMysqlConnectionThatKeepsPreparedBranchesAttached) {
  if (mysql.is_mariadb()) GTEST_SKIP() << "MariaDB has no such setting";
  teller.transfer(client);
  stock.session.exec("SET xa_detach_on_prepare = OFF");
  EXPECT_THAT(refusal(teller), HasSubstr("xa_detach_on_prepare"));
}

TEST_F(Guard, RefusesAStandbyWhoeverConnectsToIt) {
  teller.transfer(client);
  const PostgresServer standby(StandbyOf{postgres});
  Teller misled(bank.orders.via(standby.port()), bank.stock);
  EXPECT_THAT(refusal(misled), testing::ContainsRegex("does not lead to the database|recovery"));

  orders_link.redirect(standby.port());
  daemon.restart();
  EXPECT_THAT(refusal(misled), HasSubstr("standby"));
}

TEST_F(Guard, CallsNoFunctionOnTheDatabasesSearchPath) {
  orders.session.exec(
      fmt::format("CREATE FUNCTION pg_is_in_recovery() RETURNS boolean RETURN true; "
                  "ALTER DATABASE {} SET search_path = public, pg_catalog",
                  bank.orders.database));
  daemon.restart();
  expect_committed(teller.transfer(client).id);
}

TEST_F(Guard, NamesTheGrantThatLetsItFinishAnotherRolesBranches) {
  const Address manager = new_account(orders, "manager");
  const Address application = new_account(orders, "application");
  teller.transfer(client);
  orders.session.exec("GRANT ALL ON tmd_witness, tmd_identity TO " + manager.user);
  orders.session.exec("GRANT ALL ON accounts, ledger TO " + application.user);
  restart_daemon_as(orders, manager);

  Teller clerk(application, bank.stock);
  const std::string membership = refusal(clerk);
  EXPECT_THAT(membership,
              HasSubstr(fmt::format("GRANT \"{}\" TO \"{}\"", application.user, manager.user)));
  follow_advice(orders, membership);
  follow_advice(orders, refusal(clerk));  // to insert witnesses
  expect_daemon_to_commit_on(orders, clerk);
}

TEST_F(Guard, NamesTheGrantThatLetsItListMysqlsBranches) {
  if (mysql.is_mariadb()) GTEST_SKIP() << "MariaDB needs none";
  const Address manager = new_account(stock, "manager");
  mysql.exec(fmt::format("GRANT ALL ON {}.* TO {}", bank.stock.database, manager.user));
  restart_daemon_as(stock, manager);
  const std::string message = refusal(teller);
  EXPECT_THAT(message, HasSubstr("GRANT XA_RECOVER_ADMIN"));
  follow_advice(stock, message);
  expect_daemon_to_commit_on(stock, teller);
}

using DatabaseGuard = OnEachSide<Guard>;
TMD_ON_EACH_SIDE(DatabaseGuard);

TEST_P(DatabaseGuard, RefusesAConnectionToAnotherDatabase) {
  teller.transfer(client);
  const Address wrong = open_books(side.server, "wrong");
  Teller misled(side.is_postgres ? wrong : bank.orders, side.is_postgres ? bank.stock : wrong);
  if (side.is_postgres) {
    EXPECT_THAT(refusal(misled), HasSubstr("does not lead to the database"));
    return;
  }
  // A branch belongs to the whole MySQL server, so only another server is wrong.
  const MysqlServer twin;
  twin.create_database(bank.stock.database);
  misled.stock = connect(twin.address(bank.stock.database));
  EXPECT_THAT(refusal(misled), HasSubstr("does not lead to the database"));
  misled.stock->exec("CREATE TABLE tmd_witness (branch varchar(128) PRIMARY KEY)");
  EXPECT_THAT(refusal(misled), HasSubstr("does not lead to the database"));
}

TEST_P(DatabaseGuard, RefusesAUrlThatNowLeadsElsewhereAndKeepsItsDecisions) {
  const std::string id = commit_except_on(side);
  const Address wrong = open_books(side.server, "wrong");
  restart_daemon_as(side, wrong);
  EXPECT_THAT(refusal(teller), HasSubstr("different database"));
  EXPECT_EQ(client.outcome(id), Outcome::Committed);
  EXPECT_THROW(connect(wrong)->exec("SELECT * FROM tmd_witness"), SqlError);

  restart_daemon_as(side, side.address);
  expect_committed(id);
}

TEST_P(DatabaseGuard, ShowsTheSqlForTablesThatItMayNotCreate) {
  teller.transfer(client);
  daemon.stop();
  std::filesystem::remove_all(daemon.data_dir());
  side.session.exec("DROP TABLE tmd_witness, tmd_identity");
  const Address manager = new_account(side, "manager");
  if (side.is_postgres) {
    postgres.exec(fmt::format("ALTER ROLE {} NOINHERIT", manager.user));
    postgres.exec(fmt::format("GRANT {} TO {}", side.address.user, manager.user));
  } else if (!mysql.is_mariadb()) {
    mysql.exec("GRANT XA_RECOVER_ADMIN ON *.* TO " + manager.user);
  }
  restart_daemon_as(side, manager);

  const std::string message = refusal(teller);
  EXPECT_THAT(message, AllOf(HasSubstr("CREATE TABLE"), HasSubstr("witness = false")));
  EXPECT_THAT(message + daemon.log(), Not(HasSubstr(manager.password)));
  follow_advice(side, message);
  expect_daemon_to_commit_on(side, teller);
}

}  // namespace
}  // namespace tmd::test
