// A join while the joiner, the initiator or the daemon dies or hangs.
#include <csignal>

#include "tests/database/joins/branch_office.hpp"

namespace tmd::test {
namespace {

using JoinFailures = Joins;
TMD_ON_EACH_SIDE(JoinFailures);

TEST_P(JoinFailures, AJoinerDiesBeforeItsVote) {
  for (const Hook& hook : {before(side.prepare, kill_self), after(side.prepare, kill_self)}) {
    Transaction tx = initiate();
    forked(tx, {hook});
    EXPECT_TRUE(eventually([&] { return !is_locked(side.address); }));
    EXPECT_THAT(failed_commit(tx).detail(), testing::HasSubstr("went away"));
    expect_rolled_back(tx.id());
  }
}

TEST_P(JoinFailures, AJoinerDiesAfterItsVote) {
  for (const bool in_phase_two : {false, true}) {
    Transaction tx = initiate({.patience = kPatience});
    const auto joiner = forked(tx, {before(side.commit, kill_self)});
    if (!in_phase_two) joiner->kill();
    EXPECT_THAT(tx.commit().pending, testing::IsEmpty());
    EXPECT_TRUE(in_ledger(side.address, tx.id()));
    expect_committed(tx.id());
  }
}

TEST_P(JoinFailures, AJoinerHangsAfterItsVote) {
  Transaction tx = initiate({.timeout = 2 * kShortWait, .patience = kPatience});
  const auto joiner = forked(tx);
  joiner->pause();
  EXPECT_THAT(tx.commit().pending, testing::IsEmpty());
  EXPECT_TRUE(in_ledger(side.address, tx.id()));
  joiner->resume();
  EXPECT_EQ(joiner->wait(), 0);
  EXPECT_EQ(joiner->out(), "prepared\ncommitted\n");
}

TEST_P(JoinFailures, TheInitiatorDies) {
  Process initiator([&] {
    const auto session = connect(other.address);
    Transaction tx = Client(daemon.socket()).begin();
    book_side(tx, other, *session);
    std::cout << tx.token() << std::endl;
    pause_self();
  });
  ASSERT_TRUE(eventually([&] { return initiator.paused(); }));
  Part part = service.join(initiator.out());
  book_side(part, side, side.session);
  part.prepare();
  initiator.kill();
  EXPECT_EQ(part.wait(), Outcome::RolledBack);
  expect_rolled_back(part.id());
}

TEST_P(JoinFailures, TheDaemonRestartsBeforeTheCommit) {
  Transaction tx = initiate();
  Part part = prepared(tx, {}, {.patience = kPatience});
  daemon.restart();
  EXPECT_TRUE(failed_commit(tx).retryable());
  EXPECT_EQ(part.wait(), Outcome::RolledBack);
  expect_rolled_back(tx.id());
}

TEST_P(JoinFailures, TheDaemonRestartsWithAnIntentAndAllPrepared) {
  const auto restart = [&] {
    // The daemon answers this only after it has synced the intent, which came first.
    EXPECT_EQ(daemon.tmctl({"drain", other.resource, "--reason", "a drill", "--wait", "0"}).status,
              1);
    daemon.restart();
  };
  Transaction tx = initiate({.patience = kPatience}, {after(other.prepare, restart)});
  Part part = prepared(tx, {}, {.patience = kPatience});
  EXPECT_THAT(tx.commit().pending, testing::IsEmpty());
  EXPECT_EQ(part.wait(), Outcome::Committed);
  expect_committed(tx.id());
}

TEST_P(JoinFailures, WithoutTheDaemonAJoinerStaysPrepared) {
  Transaction tx = initiate();
  Part part = prepared(tx, {}, {.patience = kShortWait});
  daemon.kill();
  EXPECT_EQ(part.wait(), Outcome::Unknown);
  EXPECT_NE(condition_of(side.session), Condition::Dirty);
  EXPECT_THAT(bank.prepared(), testing::SizeIs(1));
}

TEST_P(JoinFailures, ADaemonThatIsStoppingStillLetsJoinersIn) {
  daemon.options.settings = "drain_seconds = 60";
  daemon.restart();
  Transaction tx = initiate();
  daemon.process().signal(SIGTERM);
  ASSERT_TRUE(daemon.eventually_logs("stopping once"));
  Part part = prepared(tx);
  EXPECT_THAT(tx.commit().pending, testing::IsEmpty());
  EXPECT_EQ(part.wait(), Outcome::Committed);
  EXPECT_EQ(daemon.process().wait(), 0);
}

}  // namespace
}  // namespace tmd::test
