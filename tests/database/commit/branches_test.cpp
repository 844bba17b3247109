// What a branch may do: commit alone, only read, choose its isolation, vote no, or hang.
#include <future>

#include <tmd/mysql.hpp>
#include <tmd/postgres.hpp>

#include "tests/fixtures/sides.hpp"

namespace tmd::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const Hooks kNoPrepare{before("PREPARE", [] { ADD_FAILURE() << "a branch was prepared"; })};
constexpr const char* kReadBalance = "SELECT balance FROM accounts WHERE id = 1";

using Branch = OnEachSide<>;
TMD_ON_EACH_SIDE(Branch);

TEST_P(Branch, ThatIsAloneCommitsInOnePhase) {
  Transaction tx = client.begin();
  side.stage_alone(tx, kNoPrepare);
  EXPECT_THAT(tx.commit().pending, IsEmpty());
  EXPECT_TRUE(side.has_note(tx.id()));
  EXPECT_EQ(condition_of(side.session), Condition::Idle);
}

TEST_P(Branch, ThatIsTheOnlyWriterCommitsInOnePhase) {
  Transaction tx = client.begin();
  tx.enlist(other.resource, hooked(borrow(other.session), kNoPrepare), {.read_only = true});
  EXPECT_EQ(other.session.number(kReadBalance), kOpeningBalance);
  side.stage_alone(tx, kNoPrepare);
  tx.commit();
  EXPECT_TRUE(side.has_note(tx.id()));
  EXPECT_EQ(condition_of(other.session), Condition::Idle);
}

TEST_P(Branch, ThatOnlyReadsIsNotPreparedWithTheWriters) {
  const auto reader = connect(side.address);
  Transaction tx = client.begin();
  tx.enlist(side.resource, hooked(borrow(*reader), kNoPrepare), {.read_only = true});
  teller.stage(tx);
  EXPECT_EQ(reader->number(kReadBalance), kOpeningBalance);
  expect_committed(tx.commit().id);
  EXPECT_EQ(condition_of(*reader), Condition::Idle);
}

TEST_P(Branch, ThatIsReadOnlyCannotWriteAndTheNextOneCan) {
  Transaction tx = client.begin({.read_only = true});
  teller.enlist(tx);
  EXPECT_EQ(thrown<SqlError>([&] { book(side.session, tx.id(), {}); }).sqlstate, "25006");
  tx.rollback();
  expect_committed(teller.transfer(client).id);
}

TEST_P(Branch, SeesOthersCommitsOnlyIfItsIsolationAllows) {
  const auto sees_a_later_commit = [&](Isolation of_transaction, const BranchOptions& of_branch) {
    Transaction tx = client.begin({.isolation = of_transaction});
    tx.enlist(side.resource, borrow(side.session), of_branch);
    const std::int64_t first = side.session.number(kReadBalance);
    Teller(bank).transfer(client);
    return side.session.number(kReadBalance) != first;
  };
  EXPECT_TRUE(sees_a_later_commit(Isolation::ReadCommitted, {}));
  EXPECT_FALSE(sees_a_later_commit(Isolation::RepeatableRead, {}));
  EXPECT_EQ(sees_a_later_commit(Isolation::Default, {}), side.is_postgres);
  EXPECT_TRUE(sees_a_later_commit(Isolation::RepeatableRead, {Isolation::ReadCommitted}));
  EXPECT_EQ(sees_a_later_commit(Isolation::Default, {}), side.is_postgres);
}

TEST_P(Branch, VotesNoAfterTheApplicationTriedToEndIt) {
  for (const std::string ending : {"COMMIT", "ROLLBACK"}) {
    for (const bool alone : {true, false}) {
      Transaction tx = client.begin();
      alone ? side.stage_alone(tx) : teller.stage(tx);
      if (side.is_postgres && ending == "ROLLBACK") {
        side.session.exec(ending);
      } else {
        EXPECT_THROW(side.session.exec(ending), SqlError);
      }
      EXPECT_THAT(failed_commit(tx).what(), HasSubstr("the application had"));
      EXPECT_FALSE(side.has_note(tx.id()));
      expect_rolled_back(tx.id());
      EXPECT_EQ(condition_of(side.session), Condition::Idle);
    }
  }
}

// The server holds a cancel back while it commits, and raises it as it logs the slow statement.
TEST_P(Branch, IsToldTrulyAfterACancelDuringItsCommit) {
  if (!side.is_postgres) GTEST_SKIP() << "MySQL's replies are covered by the unit tests";
  PostgresSession dba(side.address);
  side.session.exec(
      "SET commit_delay = 100000; SET commit_siblings = 0; "
      "SET log_min_duration_statement = 10");
  const std::string cancel =
      "SELECT pg_cancel_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE "
      "relation = 'tmd_witness'::regclass AND clock_timestamp() > query_start + interval '20 ms' "
      "AND pid = " +
      side.session.scalar("SELECT pg_backend_pid()");
  Transaction tx = client.begin();
  side.stage_alone(tx);
  const std::jthread canceller([&](const std::stop_token& stop) {
    while (!stop.stop_requested() && dba.exec(cancel).empty()) std::this_thread::yield();
  });
  bool committed = true;
  try {
    tx.commit();
  } catch (const RolledBack&) {
    committed = false;
  }
  EXPECT_EQ(side.has_note(tx.id()), committed);
}

TEST_P(Branch, VotesNoAfterItsConnectionWasReset) {
  for (const bool alone : {true, false}) {
    Teller pooled(bank);
    Session& session = side.is_postgres ? pooled.orders : *pooled.stock;
    Transaction tx = client.begin();
    alone ? tx.enlist(side.resource, borrow(session)) : pooled.stage(tx);
    if (side.is_postgres) {
      PQreset(pooled.orders.get());
    } else {
      ASSERT_EQ(mysql_reset_connection(dynamic_cast<MysqlSession&>(session).get()), 0);
    }
    const RolledBack error = failed_commit(tx);
    EXPECT_EQ(error.resource(), side.resource);
    EXPECT_THAT(error.what(), HasSubstr("reset"));
    EXPECT_NE(condition_of(session), Condition::Dirty);
    expect_rolled_back(tx.id());
  }
}

// Gives the server back only after commit() has ended.
class HangingServer : public Branch {
 protected:
  Receipt commit_with_hang_at(const std::string& statement, const TransactionOptions& options) {
    teller.transfer(client);
    Transaction tx = client.begin(options);
    teller.stage(tx, {}, {before(statement, [&] { side.server.pause(); })});
    auto receipt = std::async(std::launch::async, [&] { return tx.commit(); });
    EXPECT_EQ(receipt.wait_for(kPatience), std::future_status::ready);
    EXPECT_TRUE(side.server.paused());
    side.server.resume();
    receipt.wait();
    EXPECT_EQ(condition_of(side.session), Condition::Broken);
    return receipt.get();
  }
};
TMD_ON_EACH_SIDE(HangingServer);

TEST_P(HangingServer, AtPrepareIsGivenUpAtTheTimeout) {
  const auto error = thrown<RolledBack>(
      [&] { commit_with_hang_at(side.prepare, {.timeout = kShortWait, .patience = kShortWait}); });
  EXPECT_THAT(error.what(), HasSubstr("timeout"));
  EXPECT_TRUE(eventually([&] { return !is_locked(bank.orders) && !is_locked(bank.stock); }));
  expect_rolled_back(error.id());
}

TEST_P(HangingServer, InPhaseTwoIsLeftPending) {
  const Receipt receipt = commit_with_hang_at(side.commit, {.patience = kShortWait});
  EXPECT_THAT(receipt.pending, ElementsAre(side.resource));
  EXPECT_EQ(condition_of(other.session), Condition::Idle);
  expect_committed(receipt.id);
}

using PostgresBranch = BankTest;

TEST_F(PostgresBranch, VotesNoWithTheCauseAfterAnIgnoredError) {
  for (const bool alone : {true, false}) {
    Transaction tx = client.begin();
    alone ? tx.enlist("orders", teller.orders.get()) : teller.stage(tx);
    book(teller.orders, "twice", {});
    EXPECT_THROW(book(teller.orders, "twice", {}), SqlError);
    EXPECT_THROW(teller.orders.exec("SELECT 1"), SqlError);
    const RolledBack error = failed_commit(tx);
    EXPECT_EQ(error.resource(), "orders");
    EXPECT_EQ(error.database_error().value_or(DatabaseError{}).sqlstate, "23505");
    EXPECT_FALSE(error.retryable());
    EXPECT_EQ(condition_of(teller.orders), Condition::Idle);
    expect_rolled_back(tx.id());
  }
}

TEST_F(PostgresBranch, CommitsAfterAnErrorThatASavepointUndid) {
  Transaction tx = client.begin();
  teller.stage(tx);
  EXPECT_THROW(teller.orders.exec("SAVEPOINT s; SELECT 1 / 0"), SqlError);
  teller.orders.exec("ROLLBACK TO s");
  expect_committed(tx.commit().id);
}

TEST_F(PostgresBranch, VotesNoAfterTheApplicationRolledItBack) {
  for (const char* stray : {"ROLLBACK", "ROLLBACK AND CHAIN", "ROLLBACK; BEGIN"}) {
    Transaction tx = client.begin();
    teller.stage(tx);
    teller.orders.exec(stray);
    EXPECT_EQ(failed_commit(tx).resource(), "orders") << stray;
    EXPECT_EQ(condition_of(teller.orders), Condition::Idle) << stray;
    expect_rolled_back(tx.id());
  }
}

TEST_F(PostgresBranch, ThatBreaksADeferredConstraintRollsBackWithoutAlarm) {
  teller.orders.exec("CREATE TABLE seats (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)");
  PQsetNoticeProcessor(
      teller.orders.get(), [](void*, const char* text) { ADD_FAILURE() << text; }, nullptr);
  Transaction tx = client.begin();
  teller.stage(tx);
  teller.orders.exec("INSERT INTO seats VALUES (1), (1)");
  EXPECT_EQ(failed_commit(tx).database_error().value_or(DatabaseError{}).sqlstate, "23505");
  EXPECT_EQ(condition_of(teller.orders), Condition::Idle);
  EXPECT_EQ(condition_of(*teller.stock), Condition::Idle);
  EXPECT_THAT(bank.prepared(), IsEmpty());
  EXPECT_TRUE(eventually_answers(client, tx.id(), Outcome::RolledBack));
  EXPECT_THAT(daemon.log(), testing::Not(testing::ContainsRegex("error|warning|taking over")));
}

TEST_F(PostgresBranch, WithoutPreparedTransactionsCommitsOnlyAlone) {
  restart_with(postgres, {"--max_prepared_transactions=0"});
  teller = Teller(bank);

  Transaction alone = client.begin();
  alone.enlist("orders", teller.orders.get());
  teller.orders.exec("CREATE TABLE made_alone ()");
  alone.commit();
  EXPECT_NO_THROW(connect(bank.orders)->exec("TABLE made_alone"));

  const auto error = thrown<RolledBack>([&] { teller.transfer(client); });
  EXPECT_THAT(error.what(), HasSubstr("max_prepared_transactions"));
  expect_rolled_back(error.id());
  restart_with(postgres, {});
}

}  // namespace
}  // namespace tmd::test
