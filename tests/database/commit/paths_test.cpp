// What is particular to one-phase commits, last resources, returning early, and MySQL's XIDs.
#include <fmt/format.h>

#include "adapters/mysql/sql.hpp"
#include "tests/fixtures/bank.hpp"

namespace tmd::test {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;

class Paths : public BankTest {
 protected:
  void restart_with(const std::string& settings, const std::string& for_orders = "") {
    daemon.options.settings = settings;
    daemon.options.resources[0].settings = for_orders;
    daemon.restart();
  }
};

// MySQL lists each of these in XA RECOVER while it syncs.
TEST_F(Paths, AOnePhaseCommitIsNeverTakenForAPreparedBranch) {
  restart_with("scan_interval_ms = 1");
  std::vector<std::string> ids;
  for (int round = 0; round < 500; ++round) {
    Transaction tx = client.begin();
    tx.enlist("stock", borrow(*teller.stock));
    teller.stock->exec("UPDATE accounts SET balance = balance WHERE id = 1");
    ids.push_back(tx.commit().id);
  }
  for (const std::string& id : ids) ASSERT_EQ(client.outcome(id), Outcome::Committed) << id;
  EXPECT_THAT(daemon.log(), Not(ContainsRegex("error|taking over")));
}

TEST_F(Paths, ALastResourceCommitsFirstAndNeverPrepares) {
  restart_with("", "prepare = false");
  const Hooks hooks{
      before("PREPARE TRANSACTION", [] { ADD_FAILURE() << "it was prepared"; }),
      before("XA COMMIT", [&] { EXPECT_EQ(balance(bank.orders), kOpeningBalance - 10); })};
  expect_committed(teller.transfer(client, {}, hooks).id);

  Transaction tx = client.begin();
  teller.stage(tx);
  PostgresSession second(bank.orders);
  EXPECT_THAT([&] { tx.enlist("orders", borrow(second)); },
              ThrowsMessage<UsageError>(HasSubstr("prepare = false")));
  EXPECT_THROW(teller.orders.exec("SELECT 1 / 0"), SqlError);
  EXPECT_THROW(tx.commit(), RolledBack);
  expect_rolled_back(tx.id());
}

TEST_F(Paths, AfterAnEarlyReturnTheConnectionsAreTmdsUntilFinish) {
  Transaction tx = client.begin();
  teller.stage(tx);
  EXPECT_THAT(tx.commit(Until::Durable).pending, ElementsAre("orders", "stock"));
  EXPECT_THROW(tx.rollback(), UsageError);
  EXPECT_THAT([&] { teller.stock->exec("SELECT 2"); },
              ThrowsMessage<SqlError>(HasSubstr("out of sync")));
  EXPECT_THAT(tx.finish().pending, IsEmpty());
  EXPECT_TRUE(in_ledger(bank.orders, tx.id()) && in_ledger(bank.stock, tx.id()));

  {
    Transaction scoped = client.begin();
    teller.stage(scoped);
    scoped.commit(Until::Durable);
  }
  EXPECT_EQ(teller.stock->number("SELECT count(*) FROM ledger"), 2);
  EXPECT_EQ(teller.orders.number("SELECT count(*) FROM ledger"), 2);
}

using Xids = ServersTest;

// With shorter XIDs or a lower format, MySQL's crash recovery rolls some of these back.
TEST_F(Xids, OfTmdSurviveACrashBesideThoseOfOtherManagers) {
  const Address books = open_books(mysql, "books");
  const auto prepare = [&](const std::string& xid) {
    MysqlSession session(books);
    session.exec("XA START " + xid);
    session.exec("INSERT INTO ledger VALUES (UUID(), 0)");
    session.exec("XA END " + xid);
    session.exec("XA PREPARE " + xid);
  };
  std::vector<std::string> ours;
  for (std::uint32_t n = 1; n <= 30; ++n) {
    const xa::BranchId branch{{.log = 1, .sequence = n * n * n}, 1, std::string(n, 's')};
    ours.push_back(branch.str());
    prepare(n % 2 == 0 ? fmt::format("'{}','',1463898948", n)
                       : fmt::format("'{0:x<64}','{0:x<64}',1", n));
    prepare(tmd::mysql::xid(branch));
  }
  mysql.restart();
  EXPECT_THAT(mysql.prepared(), testing::IsSupersetOf(ours));
}

}  // namespace
}  // namespace tmd::test
