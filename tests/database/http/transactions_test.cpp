// Transactions through the HTTP API: each path, failures, leases and repeats.
#include <csignal>

#include "tests/database/http/caller.hpp"

namespace tmd::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class HttpTransactions : public HttpTest {
 protected:
  Caller new_caller() { return {*this, {&teller.orders, teller.stock.get()}}; }

  Caller caller = new_caller();
};

TEST_F(HttpTransactions, CommitOnEachPath) {
  for (const char* settings : {"", "witness = false", "prepare = false"}) {
    daemon.options.resources[0].settings = settings;
    daemon.restart();
    for (int round = 0; round < 2; ++round) {
      Caller each = new_caller();
      each.stage();
      const api::Ending& ending = each.follow("commit").ending();
      EXPECT_EQ(ending.outcome(), wire::COMMITTED) << ending.reason();
      EXPECT_THAT(ending.pending(), IsEmpty());
      EXPECT_THAT(each.closed, IsEmpty());
      expect_committed(each.step.id());
      EXPECT_THAT(post("outcome", R"({"id": ")" + each.step.id() + "\"}").body,
                  HasSubstr(R"("outcome":"COMMITTED")"));
    }
  }
  EXPECT_EQ(condition_of(*teller.stock), Condition::Idle);
}

TEST_F(HttpTransactions, AHeadStartIsCommittedOrRolledBack) {
  for (const bool refused : {false, true}) {
    Caller each = new_caller();
    each.stage();
    const auto ahead = each.step.head_start();
    *each.step.mutable_tasks() = ahead;
    const std::string results = each.run();
    ASSERT_EQ(bank.prepared().size(), 2U);
    each.send("commit", refused ? R"("head_start": true, "joins": 1)" : R"("head_start": true)");
    EXPECT_TRUE(std::ranges::equal(each.step.tasks(), ahead, {}, &api::Task::DebugString,
                                   &api::Task::DebugString));
    EXPECT_FALSE(each.step.has_foreseen());

    const api::Step second_phase = each.send("results", results);
    const api::Ending& ending = each.follow("results", each.run()).ending();
    EXPECT_EQ(ending.outcome(), refused ? wire::ROLLED_BACK : wire::COMMITTED);
    EXPECT_EQ(second_phase.foreseen().DebugString(), refused ? "" : ending.DebugString());
    EXPECT_EQ(second_phase.tasks(1).proof(), refused ? "" : "1");
    EXPECT_THAT(each.closed, IsEmpty());
    EXPECT_THAT(bank.prepared(), IsEmpty());
    refused ? expect_rolled_back(each.step.id()) : expect_committed(each.step.id());
  }
  caller.follow("begin", R"("enlist": [{"resource": "orders"}])");
  EXPECT_THAT(post("commit", caller.body("commit", R"("head_start": true)")),
              IsRejected(409, "no tasks for a head start"));
  caller.follow("rollback");
}

TEST_F(HttpTransactions, ANativeClientJoins) {
  caller.follow("begin");
  caller.follow("enlist", R"("enlist": [{"resource": "orders", "isolation": "SERIALIZABLE"}])");
  EXPECT_EQ(teller.orders.scalar("SHOW transaction_isolation"), "serializable");
  book(teller.orders, caller.step.id(), {1, -10});
  Part part = client.join(caller.step.token());
  part.enlist("stock", borrow(*teller.stock));
  book(*teller.stock, part.id(), {1, 10});
  part.prepare();
  EXPECT_EQ(caller.follow("commit").ending().outcome(), wire::COMMITTED);
  EXPECT_TRUE(in_ledger(bank.stock, part.id()));
  EXPECT_EQ(part.wait(), Outcome::Committed);
}

TEST_F(HttpTransactions, AnIgnoredErrorRollsBackEvenIfTheDriverHidesTags) {
  caller.doctor = [](const std::string&, Result& result) { result.tag.clear(); };
  caller.stage();
  EXPECT_THROW(teller.orders.exec("SELECT 1 / 0"), SqlError);
  const api::Ending& ending = caller.follow("commit").ending();
  EXPECT_EQ(ending.outcome(), wire::ROLLED_BACK);
  EXPECT_EQ(ending.resource(), "orders");
  EXPECT_THAT(caller.closed, IsEmpty());
  EXPECT_EQ(condition_of(teller.orders), Condition::Idle);
  expect_rolled_back(caller.step.id());

  Caller next = new_caller();
  next.doctor = caller.doctor;
  next.stage();
  EXPECT_EQ(next.follow("commit").ending().outcome(), wire::COMMITTED);
}

// As when PostgreSQL panics over a full disk after it has written the commit.
TEST_F(HttpTransactions, AnErrorFromAServerThatThenGoesAwayIsNoRefusal) {
  const auto terminate = terminator(postgres, teller.orders);
  caller.follow("begin", R"("enlist": [{"resource": "orders"}])");
  caller.doctor = [&](const std::string& sql, Result& result) {
    if (sql != "COMMIT") return;
    result = {.error = DatabaseError{"53100", 0, "no space left on device"}};
    terminate();
  };
  EXPECT_EQ(caller.follow("commit").ending().outcome(), wire::COMMITTED);
  EXPECT_THAT(caller.closed, ElementsAre(0));
}

TEST_F(HttpTransactions, AConnectionThatIsInATransactionOrLeadsElsewhereIsRefused) {
  teller.stock->exec("BEGIN");
  teller.stock->exec("INSERT INTO ledger VALUES ('its own', 0)");
  EXPECT_THAT(caller.follow("begin", kBoth).ending().reason(),
              HasSubstr("already in a transaction"));
  EXPECT_EQ(teller.stock->number("SELECT COUNT(*) FROM ledger"), 1);
  teller.stock->exec("ROLLBACK");

  PostgresSession elsewhere(postgres.address());
  Caller astray(*this, {&elsewhere, teller.stock.get()});
  EXPECT_EQ(astray.follow("begin", kBoth).ending().resource(), "orders");
  EXPECT_EQ(condition_of(elsewhere), Condition::Idle);
}

TEST_F(HttpTransactions, WhatPostgresHasWrittenBeforeIsNeitherCommittedNorLostInSilence) {
  for (const std::string how : {"", R"(, "read_only": true)", R"(, "isolation": "SERIALIZABLE")"}) {
    PostgresSession busy(bank.orders);
    busy.exec("BEGIN");
    busy.exec("INSERT INTO ledger VALUES ('its own', 0)");
    Caller each(*this, {&busy});
    const api::Ending& ending =
        each.follow("begin", R"("enlist": [{"resource": "orders")" + how + "}]").ending();
    EXPECT_EQ(ending.outcome(), wire::ROLLED_BACK) << how;
    EXPECT_THAT(ending.reason(), HasSubstr("already in a transaction"));
    EXPECT_THAT(each.closed, ElementsAre(0));
    EXPECT_FALSE(in_ledger(bank.orders, "its own"));
  }
}

TEST_F(HttpTransactions, ALateRepeatOfABeginIsNotTakenForTheFirst) {
  caller.send("begin");
  EXPECT_THAT(post("commit", R"({"step": 1, "key": ")" + caller.key + "\"}"),
              IsRejected(400, "needs the id"));
  EXPECT_EQ(post("leave", caller.body("leave")).status, 200);
  EXPECT_EQ(post("begin", caller.body("begin")).status, 200);
  EXPECT_THAT(post("commit", caller.body("commit")), IsRejected(410, "no such lease"));
}

TEST_F(HttpTransactions, NothingKeepsALeaseLongPastTheTimeout) {
  EXPECT_THAT(post("begin", caller.body("begin", R"("options": {"lease_ms": 60001})")),
              IsRejected(400, "a minute"));
  caller.send("begin", R"("timeout_ms": 1000, "options": {"lease_ms": 1500})");
  EXPECT_TRUE(eventually([&] {
    post("wait", caller.body("wait"));  // refused, but a sign of life
    return post("renew", caller.body("renew")).status == 410;
  }));
}

TEST_F(HttpTransactions, ARequestOutOfTurnChangesNothing) {
  const auto call = [&](const std::string& method, const std::string& fields = "") {
    return post(method, caller.body(method, fields));
  };
  EXPECT_THAT(call("begin", R"("enlist": [{"resource": "nope"}])"), IsRejected(400, "only orders"));
  EXPECT_THAT(call("begin", R"("timeout_ms": 0)"), IsRejected(400, "timeout_ms"));
  EXPECT_THAT(call("commit"), IsRejected(410, "no such lease"));
  caller.stage();
  EXPECT_THAT(call("begin"), IsRejected(409, "not the turn"));
  EXPECT_THAT(call("prepare"), IsRejected(409, "only a joiner"));
  EXPECT_THAT(call("results"), IsRejected(409, "the state is OPEN"));
  caller.send("commit");
  EXPECT_THAT(call("rollback"), IsRejected(409, "the state is RUN"));
  EXPECT_THAT(call("results"), IsRejected(400, "2 tasks"));
  EXPECT_THAT(call("results", R"("tasks": [{"results": [{}]}, {}])"),
              IsRejected(400, "statements"));
  EXPECT_EQ(caller.follow("results", caller.run()).ending().outcome(), wire::COMMITTED);
  EXPECT_THAT(call("commit"), IsRejected(409, "has ended"));
  expect_committed(caller.step.id());
}

TEST_F(HttpTransactions, ALeaseLastsWhileItIsRenewedOrWaitedOn) {
  const std::string brief = R"("options": {"lease_ms": 1500})";
  Transaction tx = client.begin();
  Caller joiner(*this, {});
  joiner.follow("join", brief + R"(, "token": ")" + tx.token() + '"');
  ASSERT_EQ(joiner.follow("prepare").state(), api::Step::PREPARED);
  const Descriptor waiting = connect_to(http_socket());
  send_all(waiting, http_request("wait", joiner.body("wait")));

  caller.stage(',' + brief);
  const auto renewal_fails = [&] { return post("renew", caller.body("renew")).status != 200; };
  EXPECT_FALSE(eventually(renewal_fails, kShortWait * 5 / 4));
  tx.commit();
  EXPECT_THAT(receive_some(waiting), HasSubstr(R"("outcome":"COMMITTED")"));

  EXPECT_TRUE(eventually([&] { return !is_locked(bank.orders) && !is_locked(bank.stock); }));
  EXPECT_THAT(post("commit", caller.body("commit")), IsRejected(410, "Close"));
  EXPECT_EQ(client.outcome(caller.step.id()), Outcome::RolledBack);
}

TEST_F(HttpTransactions, TheDaemonFinishesForACallerThatLeavesAfterTheDecision) {
  caller.stage();
  caller.send("commit");
  caller.send("results", caller.run());
  EXPECT_EQ(post("leave", caller.body("leave")).status, 200);
  expect_committed(caller.step.id());
}

TEST_F(HttpTransactions, AStopWaitsForThemAndARestartEndsTheirLeases) {
  daemon.options.settings.insert(0, "drain_seconds = 60\n");
  daemon.restart();
  caller.stage();
  daemon.process().signal(SIGTERM);
  ASSERT_TRUE(daemon.eventually_logs("stopping once"));
  EXPECT_THAT(post("begin", new_caller().body("begin")), IsRejected(503, "draining"));
  caller.send("commit");
  caller.send("results", caller.run());
  EXPECT_THAT(post("results", caller.body("results", caller.run())).body, HasSubstr("COMMITTED"));
  EXPECT_EQ(daemon.process().wait(), 0);

  daemon.start();
  Caller next = new_caller();
  next.stage();
  daemon.restart();
  EXPECT_THAT(post("commit", next.body("commit")), IsRejected(410, "restarted"));
}

}  // namespace
}  // namespace tmd::test
