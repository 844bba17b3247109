// Sagas whose daemon, network or steps fail, and what an operator can do about it.
#include <fmt/format.h>

#include <atomic>
#include <csignal>
#include <future>

#include "tests/database/sagas/sagas.hpp"
#include "tests/support/proxy.hpp"

namespace tmd::test {
namespace {

const std::vector<std::string> kEveryCall{"action", "compensation", "confirm"};
const std::vector<std::string> kForward{"a.action", "a.confirm", "b.action", "b.confirm",
                                        "c.action"};
const std::vector<std::string> kBackward{"a.action", "a.compensation", "b.action",
                                         "b.compensation"};

// The steps a and c are on PostgreSQL.
std::string three_steps(const std::string& settings = "", const std::string& middle = "stock") {
  return "[sagas.s]\nbackoff_ms = 1\n" + settings + '\n' +
         counted_step("s", "a", "orders", kEveryCall) + counted_step("s", "b", middle, kEveryCall) +
         counted_step("s", "c", "orders", {"action"});
}

class SagaFailure : public SagaTest {
 protected:
  // Only the sagas' own connections to PostgreSQL go through it.
  SagaFailure() {
    daemon.options.resources[0].settings =
        fmt::format("workflow_url = '{}'", bank.orders.via(link_.port()).url());
  }

  // Once the server has committed so many more of the sagas' transactions.
  void at_commit(int number, const Proxy::Hook& hook) {
    link_.on_reply("COMMIT", [=, this] {
      if (number == 1) return hook();
      at_commit(number - 1, hook);
      return Proxy::Verdict::Forward;
    });
  }

  void expect_end(const std::string& key, bool completed) {
    EXPECT_EQ(await("s", key).state, completed ? State::Completed : State::Compensated) << key;
    EXPECT_EQ(calls_made(bank), completed ? kForward : kBackward) << show("s", key);
    reset_calls();
  }

  Proxy link_{bank.orders.port};
};

TEST_F(SagaFailure, TheDaemonDiesBeforeEachCall) {
  serve(three_steps());
  for (const bool completes : {true, false}) {
    set_open("c.action", completes);
    for (std::string call : completes ? kForward : kBackward) {
      const std::string key = fmt::format("{}-{}", call, completes);
      auto blocker = block(call[0] == 'b' ? bank.stock : bank.orders, call);
      client.start_saga("s", key, "{}");
      ASSERT_TRUE(reaches("s", key, call.replace(1, 1, " +")));
      daemon.restart();
      blocker.reset();
      expect_end(key, completes);
    }
  }
}

// Going back there are two actions, a fence and two compensations.
TEST_F(SagaFailure, TheDaemonDiesAfterEachCommitWithoutHearingOfIt) {
  serve(three_steps("", "orders"));
  for (const bool completes : {true, false}) {
    set_open("c.action", completes);
    for (int commit = 1; commit <= 5; ++commit) {
      const std::string key = fmt::format("{}-{}", commit, completes);
      std::promise<void> committed;
      std::promise<void> dead;
      at_commit(commit, [&committed, death = dead.get_future().share()] {
        committed.set_value();
        death.wait();
        return Proxy::Verdict::Cut;
      });
      client.start_saga("s", key, "{}");
      committed.get_future().wait();
      daemon.kill();
      dead.set_value();
      daemon.start();
      expect_end(key, completes);
    }
  }
}

TEST_F(SagaFailure, TheAnswerToEachCommitIsLost) {
  serve(three_steps("", "orders"));
  for (const bool completes : {true, false}) {
    set_open("c.action", completes);
    for (int commit = 1; commit <= 5; ++commit) {
      const std::string key = fmt::format("{}-{}", commit, completes);
      at_commit(commit, Proxy::lose);
      client.start_saga("s", key, "{}");
      expect_end(key, completes);
      EXPECT_THAT(show("s", key), HasSubstr("no answer"));
    }
  }
}

TEST_F(SagaFailure, APivotWhoseAnswerIsLostCountsDespiteAnAbort) {
  serve(three_steps("", "orders"));
  at_commit(3, [this] {
    EXPECT_EQ(command("abort", "s", "k").status, 0);
    return Proxy::Verdict::Cut;
  });
  client.start_saga("s", "k", "{}");
  expect_end("k", true);
  EXPECT_THAT(show("s", "k"), ContainsRegex("c +fence +found done.*too late to turn"));
}

TEST_F(SagaFailure, ADeadlineTurnsItBackThoughADatabaseIsAway) {
  serve(three_steps("deadline_seconds = 2"));
  daemon.tmctl({"drain", "stock", "--yes", "--reason", "as if it were down"});
  const Saga saga = run("s", "k");
  EXPECT_EQ(saga.state, State::Compensated);
  EXPECT_THAT(saga.reason, HasSubstr("deadline passed"));
  EXPECT_THAT(calls_made(bank),
              testing::AnyOf(ElementsAre("a.action", "a.compensation"), IsEmpty()));
}

TEST_F(SagaFailure, AnOutageUsesUpNoAttempts) {
  serve(three_steps("attempts = 1"));
  ASSERT_EQ(run("s", "first").state, State::Completed);
  reset_calls();
  daemon.restart();
  link_.refuse();
  client.start_saga("s", "k", "{}");
  ASSERT_TRUE(daemon.eventually_logs("sagas cannot"));
  link_.heal();
  expect_end("k", true);
}

TEST_F(SagaFailure, ACompensationThatKeepsFailingParksItForAnOperator) {
  serve(three_steps("attempts = 3"));
  set_open("c.action", false);
  set_open("b.compensation", false);
  EXPECT_EQ(daemon.tmctl({"saga", "start", "s", "--key", "k", "--wait"}).status, 3);
  EXPECT_THAT(daemon.log(), HasSubstr("is parked at the compensation of step \"b\""));
  daemon.restart();
  ASSERT_EQ(daemon.tmctl({"recover"}).status, 0);
  EXPECT_EQ(await("s", "k").state, State::Parked);
  EXPECT_THAT(show("s", "k"), ContainsRegex("b +compensation +refused, 3 times"));
  EXPECT_THAT(metrics(), HasSubstr("tmd_sagas_parked{saga=\"s\"} 1\n"));
  EXPECT_THAT(daemon.tmctl({"status"}).out, HasSubstr("0 compensating, 1 parked"));
  EXPECT_THAT(daemon.tmctl({"saga", "list"}).out, ContainsRegex("s +k .*parked +b compensation"));
  EXPECT_THAT(calls_made(bank), ElementsAre("a.action", "b.action"));

  set_open("b.compensation", true);
  EXPECT_EQ(command("retry", "s", "k").status, 0);
  expect_end("k", false);
  EXPECT_THAT(metrics(), HasSubstr("tmd_sagas_parked{saga=\"s\"} 0\n"));
  EXPECT_THAT(metrics(), HasSubstr("tmd_sagas_compensated_total{saga=\"s\"} 1\n"));
  EXPECT_THAT(command("retry", "s", "k").err, HasSubstr("it has ended"));
  EXPECT_THAT(daemon.tmctl({"audit", "--action", "saga-retry"}).out,
              ContainsRegex("s/k.*accepted.*s/k.*refused"));
}

TEST_F(SagaFailure, AnOperatorSkipsOrAbortsAParkedSaga) {
  serve(R"toml(
[sagas.s]
attempts = 1
)toml" + counted_step("s", "a", "orders", {"action", "compensation"}) +
        R"toml(
[[sagas.s.steps]]
name = "broken"
resource = "stock"
action = "SELECT n FROM missing"
compensation = false
[[sagas.s.steps]]
name = "echo"
resource = "stock"
action = "SELECT :steps.broken.n + 1 AS n"
)toml");
  for (const std::string key : {"skipped", "aborted", "x", "y"}) {
    EXPECT_THAT(run("s", key).trouble, HasSubstr("missing"));
  }
  reset_calls();
  EXPECT_THAT(command("skip", "s", "skipped", {"--result", "{"}).err, HasSubstr("not valid"));
  EXPECT_EQ(command("skip", "s", "skipped", {"--result", R"({"n": 41})"}).status, 0);
  EXPECT_THAT(await("s", "skipped").results, HasSubstr(R"("echo":{"n":42)"));
  EXPECT_EQ(command("abort", "s", "aborted").status, 0);
  EXPECT_THAT(await("s", "aborted").reason, HasSubstr("an operator aborted it: ticket 7"));
  EXPECT_THAT(calls_made(bank), ElementsAre("a.compensation"));
  EXPECT_THAT(daemon.tmctl({"audit"}).out, ContainsRegex("saga-skip.*saga-abort"));

  connect(bank.stock)->exec("CREATE TABLE missing AS SELECT 1 AS n");
  EXPECT_EQ(daemon.tmctl({"saga", "retry", "s", "--parked", "--yes", "--reason", "mended"}).out,
            "Done. Retried: 2.\n");
  for (const std::string key : {"x", "y"}) EXPECT_EQ(await("s", key).state, State::Completed);
}

TEST_F(SagaFailure, AWaitOutlastsAReloadThatChangesTheSagas) {
  serve(three_steps());
  auto blocker = block(bank.stock, "b.action");
  auto waiting = std::async([&] { return run("s", "k"); });
  ASSERT_TRUE(reaches("s", "k", "b +action"));
  write_file(daemon.config_file(),
             read_file(daemon.config_file()) + counted_step("t", "a", "stock", {"action"}));
  daemon.process().signal(SIGHUP);
  ASSERT_TRUE(daemon.eventually_logs("incarnation 2"));
  blocker.reset();
  EXPECT_EQ(waiting.get().state, State::Completed);
  expect_end("k", true);
  EXPECT_EQ(run("t", "k").state, State::Completed);
}

TEST_F(SagaFailure, ALostGuardTableIsNotMadeAnew) {
  serve(three_steps());
  ASSERT_EQ(run("s", "first").state, State::Completed);
  daemon.stop();
  reset_calls();
  connect(bank.stock)->exec("ALTER TABLE tmd_guard RENAME TO mislaid");
  daemon.start();
  client.start_saga("s", "k", "{}");
  ASSERT_TRUE(daemon.eventually_logs("restore its rows too"));
  EXPECT_THAT(calls_made(bank), ElementsAre("a.action"));
  connect(bank.stock)->exec("ALTER TABLE mislaid RENAME TO tmd_guard");
  expect_end("k", true);
}

TEST_F(SagaFailure, ACompensationWhoseGuardRowIsGoneParksIt) {
  serve(three_steps());
  auto blocker = block(bank.orders, "c.action");
  client.start_saga("s", "k", "{}");
  ASSERT_TRUE(reaches("s", "k", "c +action"));
  connect(bank.stock)->exec("DELETE FROM tmd_guard");
  blocker->exec("UPDATE calls SET open = 0 WHERE name = 'c.action'");
  blocker->exec("COMMIT");
  const Saga saga = await("s", "k");
  EXPECT_EQ(saga.state, State::Parked);
  EXPECT_THAT(saga.trouble, HasSubstr("the guard row of its action is gone"));
}

TEST_F(SagaFailure, AReplacedDatabaseParksTheSagasThatUseIt) {
  serve(three_steps());
  auto blocker = block(bank.orders, "c.action");
  client.start_saga("s", "k", "{}");
  ASSERT_TRUE(reaches("s", "k", "c +action"));
  daemon.kill();
  const Bank other(postgres, mysql);
  create_calls(other);
  daemon.options.resources[1].url = other.stock.url();
  daemon.start();
  ASSERT_TRUE(daemon.eventually_logs("different database"));
  ASSERT_EQ(daemon.tmctl({"accept", "stock", "--yes", "--reason", "it is new"}).status, 0);
  blocker.reset();
  EXPECT_THAT(await("s", "k").trouble, HasSubstr("one of its databases was replaced"));
  EXPECT_THAT(command("retry", "s", "k").err, HasSubstr("--force"));
  EXPECT_EQ(run("s", "new").state, State::Completed);
}

}  // namespace
}  // namespace tmd::test
