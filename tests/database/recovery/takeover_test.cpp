// The daemon finishes what a client cannot: after a deadline, a death, or a lost connection.
#include <fmt/format.h>

#include <atomic>

#include <tmd/mysql.hpp>

#include "tests/database/recovery/linked_bank.hpp"
#include "tests/fixtures/traffic.hpp"
#include "xa/ids.hpp"

namespace tmd::test {
namespace {

using namespace std::chrono_literals;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

using Deadline = OnEachPath<LinkedBank>;
TMD_ON_EACH_PATH(Deadline);

TEST_P(Deadline, FreesTheLocksOfAClientThatHangsAndFailsItsLaterWork) {
  Teller connector(bank, MysqlDriver::Connector);
  teller.transfer(client);
  Transaction tx = client.begin({.timeout = kShortWait});
  Transaction alone = client.begin({.timeout = kShortWait});
  teller.stage(tx);
  alone.enlist("stock", borrow(*connector.stock));
  book(*connector.stock, alone.id(), {.account = 2});

  expect_unlocked();
  EXPECT_TRUE(eventually([&] { return !is_locked(bank.stock, 2); }));
  for (Session* session : {&orders.session, &stock.session, connector.stock.get()}) {
    for (int tries = 0; tries < 3; ++tries) EXPECT_THROW(book(*session, "late", {}), SqlError);
  }
  for (Transaction* late : {&tx, &alone}) {
    EXPECT_TRUE(eventually_answers(client, late->id(), Outcome::RolledBack));
    EXPECT_THAT(failed_commit(*late).what(), HasSubstr("timeout"));
    expect_rolled_back(late->id());
  }
}

TEST_P(Deadline, RollsBackAClientThatHangsPreparedAndNeverGrantsItsCommit) {
  configure("retention_seconds = 1");
  for (const bool forgotten : {false, true}) {
    ForkedTransfer child(bank, daemon.socket(), {after("XA PREPARE", pause_self)}, {},
                         {.timeout = kShortWait, .patience = kShortWait});
    const std::string id = child.transaction_id();
    ASSERT_TRUE(eventually([&] { return child.paused(); }));
    expect_rolled_back(id);
    expect_unlocked();
    if (forgotten) {
      daemon.restart();
      ASSERT_TRUE(eventually_shows(daemon, {"show", id}, "horizon"));
    }
    child.resume();
    EXPECT_THAT(child.answer(), testing::AnyOf(Outcome::RolledBack, Outcome::Unknown));
    expect_rolled_back(id);
  }
}

TEST_P(Deadline, CommitsForAClientThatHangsAfterTheDecision) {
  ForkedTransfer child(bank, daemon.socket(), {before("COMMIT PREPARED", pause_self)}, {},
                       {.timeout = kShortWait});
  ASSERT_TRUE(eventually([&] { return child.paused(); }));
  expect_committed(child.transaction_id());
  child.resume();
  EXPECT_EQ(child.answer(), Outcome::Committed);
}

TEST_P(Deadline, HoldsForAClientThatPreparesAfterTheAbort) {
  teller.transfer(client);
  Transaction tx = client.begin({.timeout = kShortWait});
  const auto outstay = [&] {
    orders_link.refuse();  // or the daemon would end the connections first
    stock_link.refuse();
    EXPECT_TRUE(eventually_answers(client, tx.id(), Outcome::RolledBack));
  };
  const auto arrived = [&] {
    EXPECT_TRUE(eventually([&] { return bank.prepared().size() == 2; }));
    borrow(orders.session)->close();
    borrow(stock.session)->close();
  };
  teller.stage(tx, {}, {before(orders.prepare, outstay), after(orders.prepare, arrived)});
  failed_commit(tx);
  orders_link.heal();
  stock_link.heal();
  expect_rolled_back(tx.id());
}

TEST_P(Deadline, HoldsForABranchThatIsPreparedAfterTheAbortWasFinished) {
  Transaction tx = client.begin();
  teller.stage(tx);
  tx.rollback();
  ASSERT_TRUE(eventually_shows(daemon, {"list"}, "No unfinished"));
  orders.session.exec("BEGIN");
  book(orders.session, tx.id(), {});
  orders.session.exec("PREPARE TRANSACTION '" + orders.branch(tx.id()) + "'");
  expect_rolled_back(tx.id());
}

// Each thread steers its timeout towards the time that its transfers take.
TEST_P(Deadline, GivesOneTrueOutcomeToEachOfThousandsOfCommitsThatRaceIt) {
  const auto pace = [](std::chrono::milliseconds timeout, Outcome last) {
    return last == Outcome::Committed ? std::max(1ms, timeout * 7 / 8) : timeout * 3 / 2 + 1ms;
  };
  Traffic traffic(bank, client, {.threads = 8, .timeout = 50ms, .pace = pace});
  while (traffic.total() < 2000 || traffic.count(Outcome::RolledBack) < 100) {
    ASSERT_TRUE(traffic.commits(100));
  }
  traffic.stop();
  expect_settled();
  traffic.expect_truthful();
}

using Restart = OnEachPath<>;
TMD_ON_EACH_PATH(Restart);

TEST_P(Restart, WithAllBranchesPreparedAndNoDecisionCommitsOnlyAfterAnIntent) {
  ForkedTransfer child(bank, daemon.socket(), {after("XA PREPARE", pause_self)});
  ASSERT_TRUE(eventually([&] { return child.paused(); }));
  const std::string id = child.transaction_id();
  // The log keeps its order, so any intent is durable once a later commit is.
  teller.transfer(client, {.account = 2});
  daemon.kill();
  child.kill();
  daemon.start();
  const bool commits = GetParam() == Path::Overlapped;
  EXPECT_TRUE(eventually_answers(client, id, commits ? Outcome::Committed : Outcome::RolledBack));
  commits ? expect_committed(id) : expect_rolled_back(id);
}

TEST_P(Restart, WithOneBranchPreparedRollsBack) {
  ForkedTransfer child(bank, daemon.socket(), {before("XA PREPARE", pause_self)});
  ASSERT_TRUE(eventually([&] { return child.paused() && !postgres.prepared().empty(); }));
  daemon.restart();
  expect_rolled_back(child.transaction_id());
  child.resume();
  EXPECT_EQ(child.answer(), Outcome::RolledBack);
  expect_rolled_back(child.transaction_id());
}

using Scanner = BankTest;

TEST_F(Scanner, TouchesNoLiveBranchHoweverOftenItRuns) {
  daemon.options.settings = "scan_interval_ms = 10";
  daemon.restart();
  Traffic traffic(bank, client, {});
  for (int round = 0; round < 10; ++round) ASSERT_TRUE(traffic.commits(100));
  traffic.stop();
  EXPECT_EQ(traffic.count(Outcome::Committed), traffic.total());
  EXPECT_THAT(daemon.log(), Not(ContainsRegex("error|warning|taking over")));
}

TEST_F(Scanner, ResolvesTwoDatabasesOfOneClusterAndLeavesAStrangerAlone) {
  teller.orders.exec("BEGIN; PREPARE TRANSACTION 'stranger'");
  const Bank cluster(postgres, postgres);
  Daemon own(cluster.daemon_options());
  connect(cluster.stock)->exec("BEGIN; PREPARE TRANSACTION 'neighbour'");
  own.start();

  ForkedTransfer child(cluster, own.socket(), {before("COMMIT PREPARED", pause_self)});
  ASSERT_TRUE(eventually([&] { return child.paused(); }));
  own.kill();
  child.kill();
  own.start();
  EXPECT_TRUE(eventually([&] { return cluster.prepared().empty(); }));
  EXPECT_TRUE(in_ledger(cluster.orders, child.transaction_id()));
  EXPECT_TRUE(in_ledger(cluster.stock, child.transaction_id()));
  EXPECT_TRUE(eventually_shows(own, {"list"}, "neighbour +stock"));

  teller.orders.exec("ROLLBACK PREPARED 'stranger'");
  connect(cluster.stock)->exec("ROLLBACK PREPARED 'neighbour'");
}

using Takeover = OnEachSide<LinkedBank>;
TMD_ON_EACH_SIDE(Takeover);

TEST_P(Takeover, RollsBackForAClientThatDiesPrepared) {
  const ForkedTransfer child(bank, daemon.socket(), {after(side.prepare, kill_self)});
  EXPECT_TRUE(eventually_answers(client, child.transaction_id(), Outcome::RolledBack));
  expect_unlocked();
  expect_rolled_back(child.transaction_id());
}

TEST_P(Takeover, CommitsOnAnotherConnectionIfTheClientsIsTerminated) {
  const auto terminate = terminator(side.server, side.session);
  const Receipt receipt = teller.transfer(client, {}, {before(side.commit, terminate)});
  EXPECT_THAT(receipt.pending, IsEmpty());
  EXPECT_TRUE(in_ledger(side.address, receipt.id));
  EXPECT_EQ(condition_of(side.session), Condition::Broken);
}

TEST_P(Takeover, CommitsOnADatabaseThatCrashedAfterTheDecisionWithoutFurtherTraffic) {
  teller.transfer(client);
  Transaction tx = client.begin({.patience = kShortWait});
  teller.stage(tx, {}, {before(side.commit, [&] { side.server.kill(); })});
  EXPECT_THAT(tx.commit().pending, ElementsAre(side.resource));
  EXPECT_TRUE(in_ledger(other.address, tx.id()));
  EXPECT_EQ(client.outcome(tx.id()), Outcome::Committed);
  EXPECT_TRUE(eventually_shows(daemon, {"show", tx.id()}, side.branch(tx.id()) + " .*pending"));

  side.server.start();
  expect_committed(tx.id());
  EXPECT_TRUE(eventually_shows(daemon, {"show", tx.id()}, side.branch(tx.id()) + " .*done"));
}

TEST_P(Takeover, LetsAPatientClientSitOutARestartOfTheDatabase) {
  const Receipt receipt =
      teller.transfer(client, {}, {before(side.commit, [&] { side.server.restart(); })});
  EXPECT_THAT(receipt.pending, IsEmpty());
  EXPECT_TRUE(in_ledger(side.address, receipt.id));
}

// The daemon's one statement to the other database gets no answer, and no error either.
TEST_P(Takeover, IsNotDelayedByAnotherDatabaseThatHangs) {
  ForkedTransfer child(bank, daemon.socket(), {before("COMMIT PREPARED", pause_self)});
  ASSERT_TRUE(eventually([&] { return child.paused(); }));
  other.server.pause();
  child.kill();
  EXPECT_TRUE(eventually([&] { return in_ledger(side.address, child.transaction_id()); }));
  Transaction alone = client.begin();
  side.stage_alone(alone);
  EXPECT_TRUE(side.has_note(alone.commit().id));
  EXPECT_THAT(daemon.log(), Not(HasSubstr("cannot reach"))) << "it first waited for a timeout";
}

using MysqlTakeover = LinkedBank;

// Without its lock, the daemon cannot see that the client's connection still has the branch.
TEST_F(MysqlTakeover, IsNotFinishedWhileTheBranchIsAttachedElsewhere) {
  Transaction tx = client.begin();
  std::atomic<bool> tried = false;
  stock_link.after("XA COMMIT", [&] {
    tried = true;
    return Proxy::Verdict::Forward;
  });
  const auto stall = [&] {
    stock.session.exec("SELECT RELEASE_ALL_LOCKS()");
    ASSERT_TRUE(eventually([&] { return tried.load(); }));
    const std::string state = mysql.is_mariadb() ? " .*pending.*XID" : " .*done";
    EXPECT_TRUE(eventually_shows(daemon, {"show", tx.id()}, stock.branch(tx.id()) + state));
    EXPECT_EQ(in_ledger(bank.stock, tx.id()), !mysql.is_mariadb());
  };
  teller.stage(tx, {}, {before("XA COMMIT", stall)});
  EXPECT_THAT(tx.commit().pending, IsEmpty());
  expect_committed(tx.id());
}

// After a reset, MariaDB answers XA COMMIT with OK and keeps the branch until it restarts.
TEST_F(MysqlTakeover, KeepsTheDecisionForABranchThatAResetStranded) {
  teller.transfer(client);
  Transaction tx = client.begin({.patience = kShortWait});
  MYSQL* handle = dynamic_cast<MysqlSession&>(stock.session).get();
  teller.stage(tx, {}, {before("XA COMMIT", [&] { mysql_reset_connection(handle); })});
  const bool pending = !tx.commit().pending.empty();
  if (!in_ledger(bank.stock, tx.id())) {
    EXPECT_TRUE(pending);
    EXPECT_TRUE(eventually_shows(daemon, {"show", tx.id()}, "restart of the database server"));
    mysql.restart();
  }
  expect_committed(tx.id());
}

// While MariaDB frees a closed connection's memory, it answers another connection's XA COMMIT or
// XA ROLLBACK with OK and does neither.
class SlowTeardown : public BankTest {
 protected:
  void expect_no_lost_outcome(int rounds, const std::function<void(Session&)>& burden) {
    for (int round = 0; round < rounds && !HasFailure(); ++round) {
      teller.stock = connect(bank.stock);
      burden(*teller.stock);
      Transaction tx = client.begin();
      const auto hang_up = [&] { start_teardown(tx.id()); };
      teller.stage(tx, {}, {before("XA COMMIT", hang_up), before("XA ROLLBACK", hang_up)});
      if (round % 3 == 2) {
        EXPECT_THROW(teller.orders.exec("SELECT 1 / 0"), SqlError);
        failed_commit(tx);
      } else {
        EXPECT_THAT(tx.commit().pending, IsEmpty()) << "in round " << round;
        EXPECT_TRUE(in_ledger(bank.stock, tx.id())) << "in round " << round;
      }
      EXPECT_TRUE(eventually([&] { return !is_locked(bank.stock); })) << "in round " << round;
    }
  }

 private:
  // Returns as the branch's lock comes free, so that the daemon takes over at the worst moment.
  void start_teardown(const std::string& id) {
    const xa::BranchId branch{xa::TxId::parse(id).value_or(xa::TxId{}), 1, "stock"};
    const std::string is_free = "SELECT IS_FREE_LOCK('" + branch.short_name() + "')";
    const auto observer = connect(bank.stock);
    ASSERT_TRUE(eventually([&] { return postgres.prepared().empty(); }));
    ASSERT_EQ(observer->number(is_free), 0);
    borrow(*teller.stock)->close();
    while (observer->number(is_free) == 0) std::this_thread::yield();
  }
};

TEST_F(SlowTeardown, OfManyUserVariablesLosesNoOutcome) {
  std::string assignments = "SET @v = 0";
  for (int i = 0; i < 5000; ++i) assignments += fmt::format(", @v{} = REPEAT('x', 100)", i);
  expect_no_lost_outcome(30, [&](Session& session) { session.exec(assignments); });
}

// These are freed after the lock that shows the daemon who has the branch.
TEST_F(SlowTeardown, OfManyPreparedStatementsLosesNoOutcome) {
  expect_no_lost_outcome(12, [](Session& session) {
    const auto pipeline = Driver<MYSQL>::borrow(dynamic_cast<MysqlSession&>(session).get());
    for (int batch = 0; batch < 30; ++batch) {
      std::vector<std::string> statements(500);
      for (int i = 0; std::string & statement : statements) {
        statement = fmt::format("PREPARE s{}_{} FROM 'SELECT 1'", batch, i++);
      }
      pipeline->send(statements);
      ASSERT_FALSE(pipeline->receive(PipelinedConnection::Deadline::max()).back().error);
    }
  });
}

}  // namespace
}  // namespace tmd::test
