// The daemon's side of a switch: takeover, heuristic outcomes, its own process, and tmctl.
#include <csignal>
#include <iostream>

#include "adapters/xopen/xid.hpp"
#include "tests/database/xopen/queue.hpp"

namespace tmd::test {
namespace {

using BranchState = ScriptedBranch::State;

class SwitchTakeover : public QueueTest {
 protected:
  // A client that runs until a rule or a hook stops it. It prints its transaction's id.
  std::unique_ptr<Process> fork_client(const Hooks& hooks = {},
                                       const TransactionOptions& options = {}) {
    return std::make_unique<Process>([&] {
      Switch queue(queue_options());
      Teller own(bank);
      Transaction tx = Client(daemon.socket()).begin(options);
      std::cout << tx.id() << std::flush;
      stage(tx, queue, own, hooks);
      tx.commit();
    });
  }

  // Returns the id.
  std::string client_dies_at(Verb verb) {
    script->add({Side::App, verb, 0, 1, Effect::Crash});
    const std::unique_ptr<Process> process = fork_client();
    EXPECT_EQ(process->wait(), kSignalled + SIGKILL) << process->err();
    return process->out();
  }

  void await_calls(Verb verb, int more) {
    const int enough = calls(Side::Tmd, verb) + more;
    ASSERT_TRUE(eventually([&] { return calls(Side::Tmd, verb) >= enough; }));
  }

  // Each is prepared, and belongs to some other manager.
  void add_strangers(int count) {
    for (int n = 0; n < count; ++n) {
      script->branches.at(n) = {BranchState::Prepared, {7, 2, 1, {'\0', char(n), '\''}}, 0, 1};
    }
  }

  std::size_t audited(const std::string& action) {
    const std::string trail = daemon.tmctl({"audit", "--json", "--action", action}).out;
    std::size_t count = 0;
    for (auto at = trail.find("\"sequence\""); at != std::string::npos; ++count) {
      at = trail.find("\"sequence\"", at + 1);
    }
    return count;
  }
};

TEST_F(SwitchTakeover, FinishesWhatADeadClientLeftAtEachStep) {
  for (const Verb verb : {Verb::End, Verb::Prepare}) {
    script->add({Side::Tmd, Verb::Rollback, XAER_RMERR});  // an error is no proof that it is gone
    const std::string id = client_dies_at(verb);
    expect_queue(0);
    expect_rolled_back(id);
    EXPECT_TRUE(eventually_answers(client, id, Outcome::RolledBack));
  }
  const std::string id = client_dies_at(Verb::Commit);
  expect_queue(1);
  expect_committed(id);
  EXPECT_TRUE(eventually_shows(daemon, {"show", id}, "queue +write +done"));
}

TEST_F(SwitchTakeover, TheNextDaemonGoesByTheLog) {
  script->add({Side::Tmd, Verb::Commit, XA_RETRY, kAlways});
  const std::string decided = client_dies_at(Verb::Commit);
  expect_committed(decided);

  const auto undecided = fork_client({after("PREPARE TRANSACTION", pause_self)});
  ASSERT_TRUE(eventually([&] { return undecided->paused(); }));
  daemon.process().signal(SIGKILL);  // it alone, and not its tmd-switch
  daemon.process().wait();
  undecided->kill();
  EXPECT_TRUE(eventually([&] { return script->daemons_process == 0; })) << "xa_close() was due";
  EXPECT_EQ(script->branches_left(), 2);

  lift_rules();
  daemon.start();
  expect_queue(1);
  expect_rolled_back(undecided->out());
}

TEST_F(SwitchTakeover, AHungClientsUnpreparedBranchStaysListedUntilItCanBeRolledBack) {
  script->add({Side::App, Verb::End, 0, 1, Effect::Hang});
  const auto hung = fork_client({}, {.timeout = kShortWait});
  EXPECT_TRUE(eventually_shows(daemon, {"list"}, "rolled back"));
  EXPECT_TRUE(eventually_shows(daemon, {"show", hung->out()}, "queue +write +pending.*XAER_PROTO"));
  expect_rolled_back(hung->out());
  hung->kill();
  daemon.tmctl({"recover"});
  expect_queue(0);
}

TEST_F(SwitchTakeover, APrepareThatLandsAfterTheAbortIsRolledBack) {
  script->add({Side::Tmd, Verb::Rollback, XAER_NOTA, 1, Effect::CallWorks});
  const std::string id = client_dies_at(Verb::Prepare);
  EXPECT_TRUE(eventually_shows(daemon, {"show", id}, "queue +write +unverified"));
  script->branches.front() = {BranchState::Prepared, xopen::make_xid(id, ".2.queue"), 0, 1};
  expect_queue(0);
}

TEST_F(SwitchTakeover, NoErrorEndsTheDaemonsAttempts) {
  int committed = 0;
  for (const int code : kErrorCodes) {
    SCOPED_TRACE(code);
    script->add({Side::App, Verb::Commit, XAER_RMFAIL});
    script->add({Side::Tmd, Verb::Commit, code, 2});
    EXPECT_THAT(attempt().named, IsEmpty());
    EXPECT_EQ(script->committed, ++committed);
  }
}

TEST_F(SwitchTakeover, AHeuristicIsLoggedOnceAndStaysDamageAfterItIsForgotten) {
  for (const int code : {XA_HEURCOM, XA_HEURRB, XA_HEURMIX, XA_HEURHAZ}) {
    SCOPED_TRACE(code);
    script->add({Side::Tmd, Verb::Commit, code});
    const std::string id = client_dies_at(Verb::Commit);
    expect_queue(1);
    await_calls(Verb::Recover, 2);
    EXPECT_EQ(client.outcome(id), code == XA_HEURCOM ? Outcome::Committed : Outcome::Mixed);
  }
  EXPECT_EQ(audited("heuristic"), 4);
  EXPECT_EQ(audited("damage"), 3);
}

TEST_F(SwitchTakeover, NothingIsForgottenBeforeTheDamageIsDurable) {
  const TempDir faults;
  daemon.stop();
  daemon.options.environment = {{"LD_PRELOAD", built_program("disk_faults.so")},
                                {"DISK_FAULTS", faults.path()}};
  daemon.start();
  script->add({Side::Tmd, Verb::Commit, XA_RETRY, kAlways});
  const std::string id = client_dies_at(Verb::Commit);
  expect_committed(id);

  write_file(faults / "full", "");
  script->rules.front() = {Side::Tmd, Verb::Commit, XA_HEURMIX};
  ASSERT_TRUE(daemon.eventually_logs("mixed outcome"));
  await_calls(Verb::Recover, 5);
  EXPECT_EQ(calls(Side::Tmd, Verb::Forget), 0);

  // Now the damage is logged, and the daemon dies before xa_forget() has worked.
  daemon.kill();
  std::filesystem::remove(faults / "full");
  script->add({Side::Tmd, Verb::Forget, XAER_RMERR});
  daemon.start();
  ASSERT_TRUE(eventually([&] { return calls(Side::Tmd, Verb::Forget) == 1; }));
  daemon.restart();
  expect_queue(0);
  EXPECT_EQ(client.outcome(id), Outcome::Mixed);
  EXPECT_EQ(audited("damage"), 1);
}

TEST_F(SwitchTakeover, ASwitchThatHangsOrDiesTakesNothingElseWithIt) {
  daemon.stop();
  queue_settings() += "timeout_ms = 1500";
  daemon.start();
  const std::map<Effect, std::string> fates{{Effect::Hang, "did not answer in 1500 ms"},
                                            {Effect::Crash, "died of signal 9"},
                                            {Effect::Exit, "exited with status 3"}};
  int committed = 0;
  for (const auto& [effect, fate] : fates) {
    script->add({Side::Tmd, Verb::Recover, 0, 1, effect});
    expect_committed(teller.transfer(client).id);
    EXPECT_TRUE(daemon.eventually_logs(fate));

    ASSERT_TRUE(eventually_shows(daemon, {"status"}, "queue +xopen +ready"));
    if (effect != Effect::Hang) script->add({Side::Tmd, Verb::Commit, 0, 1, effect});
    client_dies_at(Verb::Commit);
    expect_queue(++committed);
    expect_settled();
  }
}

TEST_F(SwitchTakeover, RefusesWorkWhileItCannotRecover) {
  script->add({Side::Tmd, Verb::Open, XAER_RMERR, kAlways});
  daemon.restart();
  EXPECT_THAT(attempt(true).message, HasSubstr("xa_open returned XAER_RMERR"));
  script->add({Side::Tmd, Verb::Recover, XAER_RMERR, kAlways});
  script->rules.front().times = 0;
  EXPECT_TRUE(eventually_shows(daemon, {"doctor"}, "xa_recover returned XAER_RMERR"));
  EXPECT_EQ(attempt(true).outcome, Outcome::RolledBack);
  lift_rules();
  EXPECT_TRUE(eventually([&] { return attempt(true).outcome == Outcome::Committed; }));
}

TEST_F(SwitchTakeover, RefusesAnApplicationThatHasOpenedAnotherResourceManager) {
  const SharedScript other(folder / "other", true);
  SwitchOptions options = queue_options();
  options.open = "app:" + (folder / "other").string();
  Switch elsewhere(options);
  EXPECT_THAT(thrown<RolledBack>([&] { client.begin().enlist("queue", &elsewhere); }).what(),
              HasSubstr("a different resource manager"));
  EXPECT_EQ(script->branches_left() + other->branches_left(), 0);

  daemon.stop();
  queue_settings() += "identity_check = false";
  daemon.start();
  EXPECT_NO_THROW(client.begin().enlist("queue", &elsewhere));
  EXPECT_THAT(daemon.tmctl({"doctor"}).out, HasSubstr("identity_check = false"));
}

TEST_F(SwitchTakeover, ReadsEveryPageAndLeavesOthersBranchesToAnOperator) {
  add_strangers(128);
  client_dies_at(Verb::Commit);
  EXPECT_TRUE(eventually([&] { return script->committed == 1; }));
  EXPECT_TRUE(eventually_shows(daemon, {"list"}, "7:007f:27 .*another transaction manager"));
  EXPECT_THAT(daemon.tmctl({"blockers"}).out, HasSubstr("7:007f:27"));

  const Finished forced =
      daemon.tmctl({"commit", "7:007f:27", "--force", "--yes", "--reason", "ticket 7"});
  EXPECT_EQ(forced.status, 0) << forced.err;
  EXPECT_EQ(script->committed, 2);
  EXPECT_EQ(script->branches_left(), 127);

  script->restarts_scans = true;
  EXPECT_TRUE(eventually_shows(daemon, {"status"}, "does not come to the end"));
}

TEST_F(SwitchTakeover, RescueCommitsItsBranchOnAnothersWitness) {
  script->add({Side::Tmd, Verb::Commit, XA_RETRY, kAlways});
  expect_committed(client_dies_at(Verb::Commit));
  daemon.kill();
  lift_rules();
  const std::string config = daemon.config_file();
  EXPECT_THAT(daemon.tmctl({"rescue", "--config", config}).out, HasSubstr("keeps no witnesses"));
  const Finished rescue =
      daemon.tmctl({"rescue", "--config", config, "--apply", "--yes", "--reason", "log lost",
                    "--audit", folder / "rescue.jsonl"});
  EXPECT_EQ(script->committed, 1) << rescue.out << rescue.err;
  skip_ending_check();
}

TEST_F(SwitchTakeover, TheOpenStringReachesNobody) {
  ASSERT_TRUE(eventually_shows(daemon, {"status"}, "queue +xopen +ready"));
  const std::string process = fmt::format("/proc/{}/", script->daemons_process);
  std::string shown = read_file(process + "cmdline") + read_file(process + "environ");
  for (const char* command : {"status", "doctor", "blockers"}) {
    const Finished finished = daemon.tmctl({command, "--json"});
    EXPECT_THAT(finished.out, HasSubstr("queue"));
    shown += finished.out + finished.err;
  }
  shown += daemon.tmctl({"setup", "--config", daemon.config_file()}).out;
  EXPECT_THAT(shown, HasSubstr("keeps no tables"));
  EXPECT_THAT(shown, Not(HasSubstr(kQueuePassword)));
}

}  // namespace
}  // namespace tmd::test
