// The client library's own promises: misuse harms nothing, and run() retries conflicts.
#include <atomic>
#include <future>

#include <tmd/mysql.hpp>
#include <tmd/postgres.hpp>

#include "tests/fixtures/sides.hpp"

namespace tmd::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

Misuse misuse_in(const std::function<void()>& work) { return thrown<UsageError>(work).misuse(); }

using Misusing = BankTest;

TEST_F(Misusing, ACommittedTransactionChangesNothing) {
  Transaction tx = client.begin();
  teller.stage(tx);
  tx.commit();
  EXPECT_EQ(misuse_in([&] { tx.commit(); }), Misuse::AlreadyEnded);
  EXPECT_EQ(misuse_in([&] { tx.rollback(); }), Misuse::AlreadyEnded);
  EXPECT_EQ(misuse_in([&] { teller.enlist(tx); }), Misuse::AlreadyEnded);
  EXPECT_EQ(condition_of(teller.orders), Condition::Idle);
  expect_committed(tx.id());
}

TEST_F(Misusing, ARolledBackTransactionChangesNothing) {
  Transaction tx = client.begin();
  teller.stage(tx);
  tx.rollback();
  tx.rollback();
  EXPECT_EQ(misuse_in([&] { tx.commit(); }), Misuse::AlreadyEnded);
  expect_rolled_back(tx.id());
}

TEST_F(Misusing, EnlistLeavesTheTransactionUsable) {
  ConnectorSession closed(bank.stock);
  borrow(closed)->close();
  PGconn* orders = teller.orders.get();

  Transaction tx = client.begin();
  const auto unknown = thrown<UsageError>([&] { tx.enlist("ordres", orders); });
  EXPECT_EQ(unknown.misuse(), Misuse::UnknownResource);
  EXPECT_THAT(unknown.what(), HasSubstr("orders, stock"));
  EXPECT_EQ(misuse_in([&] { tx.enlist("stock", orders); }), Misuse::WrongDialect);
  EXPECT_EQ(misuse_in([&] { tx.enlist("orders", borrow(*teller.stock)); }), Misuse::WrongDialect);
  EXPECT_EQ(misuse_in([&] { tx.enlist<PGconn>("orders", nullptr); }), Misuse::InvalidConnection);
  EXPECT_EQ(misuse_in([&] { tx.enlist("stock", closed.get()); }), Misuse::InvalidConnection);
  teller.stage(tx);
  expect_committed(tx.commit().id);
}

TEST_F(Misusing, AnEnlistedConnectionLeavesItsBranchIntact) {
  for (const MysqlDriver driver : {MysqlDriver::C, MysqlDriver::Connector}) {
    Teller busy(bank, driver);
    Transaction tx = client.begin();
    Transaction second = client.begin();
    busy.stage(tx);
    for (Transaction* into : {&tx, &second}) {
      EXPECT_EQ(misuse_in([&] { into->enlist("orders", busy.orders.get()); }),
                Misuse::OpenTransaction);
      EXPECT_EQ(misuse_in([&] { into->enlist("stock", borrow(*busy.stock)); }),
                Misuse::OpenTransaction);
    }
    EXPECT_THAT(tx.commit().pending, testing::IsEmpty());
    EXPECT_EQ(condition_of(*busy.stock), Condition::Idle);
    expect_committed(tx.id());
  }
}

TEST_F(Misusing, AConnectionInALocalTransactionLeavesThatOneIntact) {
  ConnectorSession connector(bank.stock);
  const std::vector<std::pair<std::string, Session*>> sessions{
      {"orders", &teller.orders}, {"stock", teller.stock.get()}, {"stock", &connector}};
  for (const auto& entry : sessions) {
    Session& session = *entry.second;
    session.exec("BEGIN");
    book(session, "local", {});
    Transaction tx = client.begin({.isolation = Isolation::Serializable});
    EXPECT_EQ(misuse_in([&] { tx.enlist(entry.first, borrow(session)); }), Misuse::OpenTransaction);
    tx.commit();
    EXPECT_EQ(session.number("SELECT COUNT(*) FROM ledger"), 1);
    session.exec("ROLLBACK");
    EXPECT_EQ(condition_of(session), Condition::Idle);
  }
}

TEST_F(Misusing, ArgumentsIsNamed) {
  EXPECT_EQ(misuse_in([&] { client.begin({.timeout = 0ms}); }), Misuse::InvalidArgument);
  EXPECT_EQ(misuse_in([&] { client.begin({.timeout = 25h}); }), Misuse::InvalidArgument);
  EXPECT_EQ(misuse_in([&] { client.begin({.patience = -1ms}); }), Misuse::InvalidArgument);
  EXPECT_EQ(misuse_in([&] { client.outcome("'; DROP TABLE ledger"); }), Misuse::InvalidArgument);
}

// Two transfers whose first attempts collide.
class Conflict : public OnEachSide<> {
 protected:
  using Step = std::function<void(Session&, int account)>;

  // Both take the first step before either takes the second.
  void expect_both_to_commit(Isolation isolation, const Step& first, const Step& second) {
    for (const bool body_throws : {true, false}) {
      for (const MysqlDriver driver : {MysqlDriver::C, MysqlDriver::Connector}) {
        std::atomic<int> attempts = 0;
        std::atomic<int> ready = 0;
        const auto run = [&](int account) {
          Teller own(bank, driver);
          Session& session = side.is_postgres ? own.orders : *own.stock;
          const auto body = [&](Transaction& tx) {
            ++attempts;
            try {
              own.enlist(tx);
              first(session, account);
              ++ready;
              EXPECT_TRUE(eventually([&] { return ready >= 2; }));
              second(session, account);
              book(own.orders, tx.id(), {account, -10});
              book(*own.stock, tx.id(), {account, 10});
            } catch (const SqlError&) {
              if (body_throws) throw;
            }
          };
          return client.run(body, {.isolation = isolation}, 100).id;
        };
        auto rival = std::async(std::launch::async, run, 1);
        const std::string id = run(2);
        expect_committed(rival.get());
        expect_committed(id);
        EXPECT_GT(attempts, 2);
      }
    }
  }

  static void lock(Session& session, int account) {
    session.exec("UPDATE accounts SET balance = balance WHERE id = " + std::to_string(account));
  }
};
TMD_ON_EACH_SIDE(Conflict);

TEST_P(Conflict, ADeadlockIsRunAgain) {
  postgres.exec("ALTER DATABASE " + bank.orders.database + " SET deadlock_timeout = '50ms'");
  expect_both_to_commit(Isolation::Default, lock,
                        [](Session& session, int account) { lock(session, 3 - account); });
}

TEST_P(Conflict, AWriteSkewIsRunAgain) {
  expect_both_to_commit(
      Isolation::Serializable,
      [](Session& session, int) { session.exec("SELECT SUM(balance) FROM accounts"); }, lock);
}

TEST_P(Conflict, AWriteOverAStaleSnapshotIsRunAgain) {
  if (!side.is_postgres) {
    if (!mysql.is_mariadb()) GTEST_SKIP() << "MySQL does not detect it";
    side.session.exec("SET innodb_snapshot_isolation = ON");
  }
  for (const bool body_throws : {true, false}) {
    int attempts = 0;
    const auto body = [&](Transaction& tx) {
      teller.stage(tx, {.account = 2});
      side.session.exec("SELECT balance FROM accounts WHERE id = 1");
      if (++attempts == 1) Teller(bank).transfer(client);
      try {
        lock(side.session, 1);
      } catch (const SqlError&) {
        if (body_throws) throw;
      }
    };
    expect_committed(client.run(body, {.isolation = Isolation::RepeatableRead}).id);
    EXPECT_EQ(attempts, 2);
  }
}

TEST_P(Conflict, AnyOtherErrorIsPassedOnAtOnce) {
  int attempts = 0;
  const auto body = [&](Transaction& tx) {
    ++attempts;
    teller.stage(tx);
    book(side.session, tx.id(), {});
  };
  EXPECT_THAT(thrown<SqlError>([&] { client.run(body); }).sqlstate, testing::StartsWith("23"));
  EXPECT_EQ(attempts, 1);
  EXPECT_EQ(condition_of(side.session), Condition::Idle);
  EXPECT_EQ(balance(other.address), kOpeningBalance);
}

}  // namespace
}  // namespace tmd::test
