// tests/database/harness: the faults and checks that other suites rely on really happen.
#include <csignal>
#include <iostream>

#include "tests/fixtures/servers.hpp"
#include "tests/support/bank.hpp"
#include "tests/support/proxy.hpp"

namespace tmd::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Process, CarriesInputEnvironmentOutputAndStatus) {
  const Finished finished = run({.arguments = {"sh", "-c", "cat; echo $WORD >&2; exit 3"},
                                 .environment = {{"WORD", "two words"}},
                                 .input = "text"});
  EXPECT_EQ(finished.status, 3);
  EXPECT_EQ(finished.out, "text");
  EXPECT_EQ(finished.err, "two words\n");
}

TEST(Process, ForkPausesAndKillsItself) {
  Process child([] {
    pause_self();
    std::cout << "resumed" << std::endl;
    kill_self();
  });
  ASSERT_TRUE(eventually([&] { return child.paused(); }));
  EXPECT_EQ(child.out(), "");
  child.resume();
  EXPECT_EQ(child.wait(), kSignalled + SIGKILL);
  EXPECT_EQ(child.out(), "resumed\n");
}

TEST(Process, OutlivesTheThreadThatStartedIt) {
  std::optional<Process> child;
  std::thread([&] {
    child.emplace(pause_self);
    EXPECT_TRUE(eventually([&] { return child->paused(); }));
  }).join();
  child->resume();
  EXPECT_EQ(child->wait(), 0);
}

class Harness : public ServersTest {
 protected:
  Bank bank{postgres, mysql};
};

TEST_F(Harness, PreparedBranchesSurviveAKill) {
  PostgresSession orders(bank.orders);
  orders.exec("BEGIN");
  book(orders, "t", {.amount = -10});
  orders.exec("PREPARE TRANSACTION 'tmd1-a'");
  ConnectorSession stock(bank.stock);
  stock.exec("XA START 'tmd1-b'");
  book(stock, "t", {.amount = 10});
  stock.exec("XA END 'tmd1-b'");
  stock.exec("XA PREPARE 'tmd1-b'");

  postgres.restart();
  mysql.restart();
  EXPECT_THROW(orders.exec("SELECT 1"), SqlError);
  EXPECT_THROW(stock.exec("SELECT 1"), SqlError);
  EXPECT_THAT(bank.prepared(), ElementsAre("tmd1-a", "tmd1-b"));
  EXPECT_TRUE(is_locked(bank.orders));
  EXPECT_TRUE(is_locked(bank.stock));

  connect(bank.orders)->exec("COMMIT PREPARED 'tmd1-a'");
  EXPECT_THAT(bank.discrepancies(), ElementsAre(HasSubstr("t is only in orders")));
  mysql.exec("XA COMMIT 'tmd1-b'");
  EXPECT_THAT(bank.discrepancies(), IsEmpty());
  EXPECT_FALSE(is_locked(bank.stock));
}

TEST_F(Harness, TheAuditSeesABalanceWithoutALedgerEntry) {
  connect(bank.stock)->exec("UPDATE accounts SET balance = 0 WHERE id = 7");
  EXPECT_THAT(bank.discrepancies(), ElementsAre(HasSubstr("do not match")));
}

TEST_F(Harness, PausingPostgresPausesItsBackends) {
  PostgresSession orders(bank.orders);
  const std::string status = "/proc/" + orders.scalar("SELECT pg_backend_pid()") + "/status";
  postgres.pause();
  EXPECT_THAT(read_file(status), HasSubstr("(stopped)"));
  postgres.resume();
  EXPECT_EQ(orders.number("SELECT 1"), 1);
}

TEST_F(Harness, OptionsApplyAtTheNextStart) {
  postgres.options.arguments = {"--max_prepared_transactions=0"};
  mysql.options.arguments = {"--max-connections=42"};
  for (Server* server : std::initializer_list<Server*>{&postgres, &mysql}) {
    EXPECT_EQ(server->stop(), 0);
    server->start();
  }
  EXPECT_EQ(connect(bank.orders)->number("SHOW max_prepared_transactions"), 0);
  EXPECT_EQ(connect(bank.stock)->number("SELECT @@max_connections"), 42);
}

TEST_F(Harness, AProxyFailsOverToAPromotedStandby) {
  const PostgresServer standby(StandbyOf{postgres});
  Proxy proxy(postgres.port());
  const Address floating = bank.orders.via(proxy.port());
  book(*connect(floating), "replicated", {});

  proxy.redirect(standby.port());
  EXPECT_TRUE(eventually([&] { return in_ledger(floating, "replicated"); }));
  EXPECT_THROW(book(*connect(floating), "refused", {}), SqlError);
  standby.promote();
  book(*connect(floating), "diverged", {});
  EXPECT_FALSE(in_ledger(bank.orders, "diverged"));
}

TEST_F(Harness, AProxyLosesARequestOrItsReply) {
  for (const Address& database : {bank.orders, bank.stock}) {
    Proxy proxy(database.port);
    proxy.before("'request'", Proxy::lose);
    proxy.after("'reply'", Proxy::lose);
    EXPECT_THROW(book(*connect(database.via(proxy.port())), "request", {}), SqlError);
    EXPECT_THROW(book(*connect(database.via(proxy.port())), "reply", {}), SqlError);
    EXPECT_FALSE(in_ledger(database, "request"));
    EXPECT_TRUE(in_ledger(database, "reply"));
  }
}

TEST_F(Harness, AProxyHoldsAndRefuses) {
  Proxy proxy(mysql.port());
  const Address address = bank.stock.via(proxy.port());
  MysqlSession stock(address);
  std::atomic<bool> held = false;
  proxy.before("'held'", [&] {
    proxy.hold();
    held = true;
    return Proxy::Verdict::Forward;
  });
  std::thread writer([&] { book(stock, "held", {}); });
  EXPECT_TRUE(eventually([&] { return held.load(); }));
  EXPECT_FALSE(in_ledger(bank.stock, "held"));
  proxy.heal();
  writer.join();
  EXPECT_TRUE(in_ledger(address, "held"));

  proxy.refuse();
  EXPECT_THROW(stock.exec("SELECT 1"), SqlError);
  EXPECT_THROW(connect(address), SqlError);
}

}  // namespace
}  // namespace tmd::test
