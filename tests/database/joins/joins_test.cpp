// Joins on each path, the life of a Part, and who is refused.
#include <future>

#include "tests/database/joins/branch_office.hpp"
#include "xa/ids.hpp"

namespace tmd::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;

TMD_ON_EACH_SIDE(Joins);

TEST_P(Joins, CommitIsVisibleEverywhereBeforeTheJoinerWaits) {
  for (const std::string settings : {"overlap = true", "overlap = false"}) {
    daemon.options.settings = settings;
    daemon.restart();
    Transaction tx = initiate({}, {before("ONE PHASE", [] { ADD_FAILURE(); })});
    Part part = prepared(tx);
    EXPECT_EQ(part.id(), tx.id());
    EXPECT_EQ(part.wait_for({}), std::nullopt);
    EXPECT_THAT(tx.commit().pending, IsEmpty());
    EXPECT_TRUE(in_ledger(side.address, tx.id()));
    EXPECT_EQ(part.wait(), Outcome::Committed);
    EXPECT_EQ(condition_of(side.session), Condition::Idle);
    expect_committed(tx.id());
  }
}

TEST_P(Joins, AnInitiatorNeedsNoBranchAndAProcessMayJoinTwice) {
  Transaction tx = client.begin();
  Part first = prepared(tx);
  Part second = service.join(first.token() + "\r\n");
  book_side(second, other, other.session);
  second.prepare();
  EXPECT_THAT(tx.commit(Until::Durable).pending, testing::SizeIs(2));
  EXPECT_THAT(tx.finish().pending, IsEmpty());
  EXPECT_EQ(first.wait(), Outcome::Committed);
  EXPECT_EQ(second.wait(), Outcome::Committed);
  expect_committed(tx.id());
}

TEST_P(Joins, OnlyTheInitiatorWritesToALastResource) {
  daemon.options.resources[side.is_postgres].settings = "prepare = false";
  daemon.restart();
  Transaction tx = initiate();
  Part part = join(tx);
  const auto spare = connect(other.address);
  EXPECT_EQ(thrown<UsageError>([&] { part.enlist(other.resource, borrow(*spare)); }).misuse(),
            Misuse::CannotPrepare);
  part.prepare();
  EXPECT_THAT(tx.commit().pending, IsEmpty());
  EXPECT_EQ(part.wait(), Outcome::Committed);
  expect_committed(tx.id());
}

TEST_P(Joins, AReadOnlyJoinerLeavesTheOnePhasePathOpen) {
  const Hooks hooks{before("PREPARE", [] { ADD_FAILURE() << "it was prepared"; })};
  Transaction tx = client.begin();
  side.stage_alone(tx, hooks);
  Part part = service.join(tx.token(), {.read_only = true});
  part.enlist(other.resource, hooked(borrow(other.session), hooks));
  EXPECT_EQ(other.session.number("SELECT balance FROM accounts WHERE id = 1"), kOpeningBalance);
  part.prepare();
  tx.commit();
  EXPECT_EQ(part.wait(), Outcome::Committed);
  EXPECT_TRUE(side.has_note(tx.id()));
}

TEST_P(Joins, ARollbackReachesThePreparedJoinersCallback) {
  std::promise<Outcome> heard;
  Transaction tx = initiate();
  prepared(tx).on_outcome([&](Outcome outcome) { heard.set_value(outcome); });
  tx.rollback();
  EXPECT_EQ(heard.get_future().get(), Outcome::RolledBack);
  EXPECT_EQ(condition_of(side.session), Condition::Idle);
  expect_rolled_back(tx.id());
}

TEST_P(Joins, AJoinerThatFailsOrIsLateRollsEverythingBack) {
  Transaction tx = initiate();
  join(tx);  // and drops the Part
  EXPECT_THAT(failed_commit(tx).detail(), HasSubstr("a joiner (branch-office"));
  EXPECT_EQ(condition_of(other.session), Condition::Idle);
  expect_rolled_back(tx.id());

  tx = initiate();
  Part late = join(tx);
  EXPECT_THAT(failed_commit(tx).detail(), HasSubstr("had not prepared by the commit"));
  EXPECT_THROW(late.prepare(), RolledBack);
  EXPECT_EQ(late.wait(), Outcome::RolledBack);
  EXPECT_EQ(condition_of(side.session), Condition::Idle);
  expect_rolled_back(tx.id());
}

TEST_P(Joins, AJoinerThatLeavesHasTheDaemonCommitForIt) {
  Transaction tx = initiate();
  Part part = prepared(tx);
  EXPECT_THROW(part.rollback(), UsageError);
  EXPECT_THROW(part.prepare(), UsageError);
  EXPECT_EQ(part.leave(), Outcome::Unknown);
  EXPECT_NE(condition_of(side.session), Condition::Dirty);
  EXPECT_THAT(tx.commit().pending, IsEmpty());
  EXPECT_TRUE(in_ledger(side.address, tx.id()));
  expect_committed(tx.id());
}

TEST_P(Joins, TheInitiatorCanInsistOnTheirNumber) {
  for (const unsigned expected : {0, 2, 1}) {
    Transaction tx = initiate();
    Part part = prepared(tx);
    tx.expect_joins(expected);
    if (expected == 1) return expect_committed(tx.commit().id);
    EXPECT_THAT(failed_commit(tx).detail(), HasSubstr("joined 1 times"));
    EXPECT_EQ(part.wait(), Outcome::RolledBack);
  }
}

using Tokens = BankTest;

TEST_F(Tokens, AJoinersConflictIsRunAgain) {
  int attempts = 0;
  const auto body = [&](Transaction& tx) {
    Part part = client.join(tx.token(), {.isolation = Isolation::RepeatableRead});
    part.enlist("orders", borrow(teller.orders));
    if (++attempts == 1) connect(bank.orders)->exec("UPDATE accounts SET balance = balance");
    try {
      teller.orders.exec("UPDATE accounts SET balance = balance");
    } catch (const SqlError&) {
      part.rollback();
      EXPECT_TRUE(eventually_answers(client, tx.id(), Outcome::RolledBack));
      throw;
    }
    part.prepare();
  };
  client.run(body);
  EXPECT_EQ(attempts, 2);
}

TEST_F(Tokens, AreHonouredAtTheLimitOfTransactions) {
  daemon.options.settings = "[limits]\ntransactions = 1";
  daemon.restart();
  Transaction tx = client.begin();
  const std::string token = tx.token();
  EXPECT_THROW(client.begin(), Unavailable);
  client.join(token).prepare();
  tx.commit();
}

TEST_F(Tokens, OpenOnlyTheirOwnTransactionAndOnlyUntilItsCommit) {
  const auto refusal = [&](const std::string& token) -> std::string {
    return thrown<JoinRefused>([&] { client.join(token); }).what();
  };
  Transaction tx = client.begin();
  Transaction another = client.begin();
  const std::string token = tx.token();
  const std::string secret = token.substr(tx.id().size() + 1);
  EXPECT_EQ(tx.token(), token);
  EXPECT_THAT(refusal(tx.id()), HasSubstr("not a tmd token"));
  EXPECT_THAT(refusal(token + '0'), Not(HasSubstr(secret)));
  EXPECT_THAT(refusal(another.id() + '_' + secret), HasSubstr("the token is wrong"));
  EXPECT_THAT(another.token(), Not(HasSubstr(secret)));
  EXPECT_THAT(refusal(another.id() + '_' + secret), HasSubstr("the token is wrong"));

  teller.stage(tx, {}, {before("XA PREPARE", [&] {
                 EXPECT_THAT(refusal(token), HasSubstr("its commit has already begun"));
               })});
  expect_committed(tx.commit().id);
  EXPECT_THAT(refusal(token), Not(HasSubstr(secret)));
}

TEST_F(Tokens, ShowNowhere) {
  daemon.options.settings = "log_level = \"debug\"";
  daemon.restart();
  Transaction tx = client.begin();
  const std::string secret = tx.token().substr(tx.id().size() + 1);
  Part part = Client(daemon.socket(), {.application = "hotels"}).join(tx.token());
  part.enlist("stock", borrow(*teller.stock));
  part.prepare();
  std::string shown = daemon.tmctl({"show", tx.id()}).out + daemon.tmctl({"--json", "list"}).out;
  EXPECT_THAT(shown, HasSubstr("prepared by hotels"));
  EXPECT_EQ(daemon.tmctl({"abort", tx.token(), "--reason", "a drill", "--yes"}).status, 0);
  EXPECT_EQ(part.wait(), Outcome::RolledBack);
  EXPECT_EQ(client.outcome(tx.token()), Outcome::RolledBack);
  shown += daemon.tmctl({"audit"}).out + daemon.log();
  for (const auto& file : std::filesystem::directory_iterator(daemon.data_dir())) {
    shown += read_file(file.path());
  }
  EXPECT_EQ(shown.find(secret), std::string::npos);
}

TEST_F(Tokens, AdmitOnlySoManyJoinsAndBranches) {
  Transaction tx = client.begin();
  std::vector<std::unique_ptr<Session>> sessions;
  std::vector<Part> parts;
  while (parts.size() < xa::kMaxJoins) parts.push_back(client.join(tx.token()));
  EXPECT_THAT([&] { client.join(tx.token()); }, ThrowsMessage<JoinRefused>(HasSubstr("at most")));
  const auto enlist = [&] {
    parts.back().enlist("stock", borrow(*sessions.emplace_back(connect(bank.stock))));
  };
  while (sessions.size() < xa::kMaxJoinedBranches) enlist();
  EXPECT_THAT(enlist, ThrowsMessage<UsageError>(HasSubstr("a join has at most")));
  EXPECT_THROW(parts.back().wait(), UsageError);
  for (Part& part : parts) part.prepare();
  EXPECT_THAT(tx.commit().pending, IsEmpty());
  for (Part& part : parts) EXPECT_EQ(part.wait(), Outcome::Committed);
}

}  // namespace
}  // namespace tmd::test
