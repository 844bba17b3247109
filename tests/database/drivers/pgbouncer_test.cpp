// PgBouncer in transaction mode between the application and PostgreSQL, with one server connection.
#include <future>

#include <tmd/mysql.hpp>
#include <tmd/postgres.hpp>

#include "adapters/postgres/sql.hpp"
#include "tests/fixtures/checks.hpp"
#include "tests/support/pooler.hpp"

namespace tmd::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kTouch = "UPDATE accounts SET balance = balance WHERE id = 1";

class Pooled : public BankTest {
 protected:
  // Returns once the neighbour is queued. It takes the server connection when that is next free.
  std::future<void> queue(const char* sql) {
    auto waiter = std::async(std::launch::async, [this, sql] { neighbour.exec(sql); });
    EXPECT_TRUE(eventually([&] { return pooler.waiting() == 1; }));
    return waiter;
  }

  std::future<void> queue_a_lock_waiter() { return queue(kTouch); }

  void expect_clean_pool() {
    EXPECT_EQ(condition_of(pooled.orders), Condition::Idle);
    EXPECT_EQ(neighbour.scalar("SELECT count(*) FROM pg_settings WHERE source = 'session' "
                               "AND name = 'synchronous_commit'"),
              "0");
  }

  Pooler pooler{bank.orders, 1};
  Teller pooled{pooler.address(), bank.stock};
  PostgresSession neighbour{pooler.address()};
};

struct PooledPath {
  std::string name;
  std::string settings;
  std::string for_orders;
  std::string for_stock;
};

void PrintTo(const PooledPath& path, std::ostream* out) { *out << path.name; }

class PooledOnEachPath : public Pooled, public testing::WithParamInterface<PooledPath> {
 protected:
  PooledOnEachPath() {
    daemon.options.settings = GetParam().settings;
    daemon.options.resources[0].settings = GetParam().for_orders;
    daemon.options.resources[1].settings = GetParam().for_stock;
  }
};

INSTANTIATE_TEST_SUITE_P(, PooledOnEachPath,
                         testing::Values(PooledPath{"Overlapped"},
                                         PooledPath{"Classic", "overlap = false"},
                                         PooledPath{"NoWitness", "", "witness = false"},
                                         PooledPath{"PostgresLast", "", "prepare = false"},
                                         PooledPath{"MysqlLast", "", "", "prepare = false"}),
                         testing::PrintToStringParamName());

TEST_P(PooledOnEachPath, SeveralClientsCommitAndRollBack) {
  std::vector<std::future<void>> clients;
  for (int account = 1; account <= 3; ++account) {
    clients.push_back(std::async(std::launch::async, [&, account] {
      Teller own(pooler.address(), bank.stock);
      for (int round = 0; round < 5; ++round) {
        EXPECT_THAT(own.transfer(client, {.account = account}).pending, IsEmpty());
        Transaction dropped = client.begin();
        own.stage(dropped, {.account = account});
      }
    }));
  }
  for (std::future<void>& done : clients) done.get();
  for (int account = 1; account <= 3; ++account) {
    EXPECT_EQ(balance(bank.orders, account), kOpeningBalance - 50);
  }
  expect_clean_pool();
}

// Only the daemon can end these waits, since the client's patience outlasts the test's.
TEST_P(PooledOnEachPath, PhaseTwoBehindItsOwnLockWaiterIsFinishedByTheDaemon) {
  for (const bool commits : {true, false}) {
    Transaction tx = client.begin({.timeout = 1h, .patience = 1h});
    pooled.stage(tx);
    if (!commits) mysql_reset_connection(dynamic_cast<MysqlSession&>(*pooled.stock).get());
    std::future<void> waiter = queue_a_lock_waiter();
    if (commits) {
      EXPECT_THAT(tx.commit().pending, IsEmpty());
      expect_committed(tx.id());
    } else {
      EXPECT_EQ(failed_commit(tx).resource(), "stock");
      expect_rolled_back(tx.id());
    }
    waiter.get();
    expect_clean_pool();
  }
  EXPECT_THAT(daemon.log(), testing::Not(testing::ContainsRegex("error:|warning:|went away")));
}

TEST_F(Pooled, TheDaemonDoesNotWaitOutTheTurnOfABranchThatHasWaiters) {
  EXPECT_TRUE(eventually([&] {
    Transaction tx = client.begin();
    pooled.stage(tx);
    const std::future<void> waiter = queue_a_lock_waiter();
    tx.commit();
    return daemon.log().find("others wait for its locks") != std::string::npos;
  }));
}

TEST_F(Pooled, AJoinersPhaseTwoBehindItsOwnLockWaiterIsFinishedToo) {
  Transaction tx = client.begin({.timeout = 1h, .patience = 1h});
  tx.enlist("stock", borrow(*pooled.stock));
  book(*pooled.stock, tx.id(), {});
  Part part = client.join(tx.token(), {.patience = 1h});
  part.enlist("orders", pooled.orders.get());
  book(pooled.orders, tx.id(), {.amount = -10});
  const std::future<void> waiter = queue_a_lock_waiter();
  part.prepare();
  EXPECT_THAT(tx.commit().pending, IsEmpty());
  EXPECT_EQ(part.wait(), Outcome::Committed);
  expect_committed(tx.id());
}

TEST_F(Pooled, AJoinersOwnRollbackBehindItsLockWaiterIsFinishedToo) {
  Transaction tx = client.begin({.timeout = 1h});
  Part part = client.join(tx.token(), {.patience = 1h});
  part.enlist("orders", pooled.orders.get());
  part.enlist("stock", borrow(*pooled.stock));
  book(pooled.orders, tx.id(), {.amount = -10});
  mysql_reset_connection(dynamic_cast<MysqlSession&>(*pooled.stock).get());
  const std::future<void> waiter = queue_a_lock_waiter();
  EXPECT_THROW(part.prepare(), RolledBack);
  failed_commit(tx);
  expect_rolled_back(tx.id());
}

TEST_F(Pooled, ALoneWriterAndAReaderEndInOnePhase) {
  for (const bool read_only : {false, true}) {
    Transaction tx = client.begin();
    tx.enlist("orders", pooled.orders.get(), {.read_only = read_only});
    tx.enlist("stock", borrow(*pooled.stock), {.read_only = !read_only});
    (read_only ? *pooled.stock : pooled.orders).exec(kTouch);
    std::future<void> waiter = queue_a_lock_waiter();
    EXPECT_EQ(client.outcome(tx.commit().id), Outcome::Committed);
    waiter.get();
    expect_clean_pool();
  }
}

TEST_F(Pooled, APoolThatStaysFullCostsTheConnectionAndNotTheAnswer) {
  Transaction tx = client.begin({.patience = kShortWait});
  pooled.stage(tx);
  std::future<void> hog = queue("BEGIN");
  EXPECT_THAT(tx.commit().pending, IsEmpty());
  expect_committed(tx.id());
  EXPECT_EQ(condition_of(pooled.orders), Condition::Broken);
  hog.get();
  neighbour.exec("COMMIT");
}

TEST_F(Pooled, AStrayCommitOrRollbackIsANoVote) {
  for (const bool commits : {true, false}) {
    Transaction tx = client.begin();
    pooled.stage(tx);
    if (commits) {
      EXPECT_THROW(pooled.orders.exec("COMMIT"), SqlError);
    } else {
      pooled.orders.exec("ROLLBACK");
    }
    expect_committed(Teller(pooler.address(), bank.stock).transfer(client, {.account = 2}).id);
    EXPECT_EQ(failed_commit(tx).resource(), "orders");
    expect_rolled_back(tx.id());
    expect_clean_pool();
  }
}

TEST_F(Pooled, ATimeoutEndsTheServerConnectionThatIsStillInTheBranch) {
  Transaction tx = client.begin({.timeout = kShortWait});
  pooled.stage(tx);
  neighbour.exec(kTouch);
  EXPECT_THROW(pooled.orders.exec(kTouch), SqlError);
  failed_commit(tx);
  expect_rolled_back(tx.id());
}

TEST_F(Pooled, ATimeoutSparesAServerConnectionThatHasMovedOn) {
  for (const bool prepared : {true, false}) {
    Teller own(pooler.address(), bank.stock);
    Transaction tx = client.begin({.timeout = kShortWait});
    std::string server;
    const auto lend_it_out_past_the_timeout = [&] {
      neighbour.exec("BEGIN");
      EXPECT_EQ(neighbour.scalar("SELECT pg_backend_pid()"), server);
      EXPECT_TRUE(eventually_answers(client, tx.id(), Outcome::RolledBack));
      EXPECT_TRUE(eventually([&] { return bank.prepared().empty() && !is_locked(bank.stock); }));
      EXPECT_NO_THROW(neighbour.exec(kTouch));
      EXPECT_NO_THROW(neighbour.exec("COMMIT"));
    };
    own.stage(
        tx, {},
        prepared ? Hooks{after("PREPARE TRANSACTION", lend_it_out_past_the_timeout)} : Hooks{});
    server = own.orders.scalar("SELECT pg_backend_pid()");
    if (!prepared) {
      own.orders.exec("ROLLBACK");
      lend_it_out_past_the_timeout();
    }
    failed_commit(tx);
    expect_rolled_back(tx.id());
  }
}

// The test shuts the latch, as the daemon does between its look and its signal.
TEST_F(Pooled, AServerConnectionCannotMoveOnWhileTheDaemonIsEndingIt) {
  enum class Ending { Prepare, OnePhase, Rollback, RollbackAfterAnError };
  PostgresSession gatekeeper(bank.orders);
  for (const Ending ending :
       {Ending::Prepare, Ending::OnePhase, Ending::Rollback, Ending::RollbackAfterAnError}) {
    Transaction tx = client.begin();
    ending == Ending::Prepare ? pooled.stage(tx) : tx.enlist("orders", pooled.orders.get());
    if (ending == Ending::RollbackAfterAnError) {
      EXPECT_THROW(pooled.orders.exec("SELECT 1 / 0"), SqlError);
    }
    const std::future<void> next = queue("SELECT");
    gatekeeper.exec("SELECT pg_advisory_lock(" +
                    std::to_string(tmd::postgres::latch_key(tx.id() + ".0.orders")) + ")");
    std::future<void> end = std::async(
        std::launch::async, [&] { ending < Ending::Rollback ? void(tx.commit()) : tx.rollback(); });
    EXPECT_TRUE(eventually(
        [&] { return !gatekeeper.exec("SELECT 1 FROM pg_locks WHERE NOT granted").empty(); }));
    EXPECT_EQ(pooler.waiting(), 1);
    gatekeeper.exec("SELECT pg_advisory_unlock_all()");
    end.get();
  }
}

// The application's connection is the same one, and the daemon has approved it before.
TEST_F(Pooled, APoolThatComesToLeadElsewhereIsRefused) {
  expect_committed(pooled.transfer(client).id);
  const Address elsewhere = open_books(postgres, "elsewhere");
  pooler.redirect(elsewhere);
  EXPECT_THAT(thrown<RolledBack>([&] { pooled.transfer(client); }).what(), HasSubstr("database"));
  EXPECT_EQ(balance(elsewhere), kOpeningBalance);

  pooler.redirect(bank.orders);
  expect_committed(pooled.transfer(client).id);
}

TEST_F(Pooled, APoolerThatDiesInPhaseTwoChangesNothing) {
  const Receipt receipt =
      pooled.transfer(client, {}, {before("COMMIT PREPARED", [&] { pooler.kill(); })});
  EXPECT_THAT(receipt.pending, IsEmpty());
  expect_committed(receipt.id);
}

TEST_F(Pooled, TheDaemonItselfRefusesAPoolerAndLeavesNothingInIt) {
  daemon.options.resources[0].url = pooler.address().url();
  daemon.restart();
  EXPECT_TRUE(eventually_shows(daemon, {"status"}, "leads to a pooler"));
  EXPECT_EQ(neighbour.scalar("SHOW enable_seqscan"), "on");
}

TEST_F(Pooled, StatementModeIsRefusedAtTheStart) {
  const Pooler strict(bank.orders, 1, "pool_mode = statement");
  Teller own(strict.address(), bank.stock);
  EXPECT_THAT(thrown<RolledBack>([&] { own.transfer(client); }).what(),
              HasSubstr("statement pooling mode"));
}

}  // namespace
}  // namespace tmd::test
