// Sagas in a log that is pruned, restored, moved to etcd, or taken over.
#include <fmt/format.h>

#include "tests/database/sagas/sagas.hpp"
#include "tests/support/etcd.hpp"
#include "tests/support/group.hpp"

namespace tmd::test {
namespace {

const std::string kTwoSteps = counted_step("s", "a", "orders", {"action", "compensation"}) +
                              counted_step("s", "b", "stock", {"action"});

class SagaLog : public SagaTest {
 protected:
  static EtcdCluster& etcd_server() {
    static EtcdCluster cluster;
    return cluster;
  }

  void tmctl(const std::vector<std::string>& arguments) const {
    const Finished finished = daemon.tmctl(arguments);
    EXPECT_EQ(finished.status, 0) << finished.err;
  }

  etcd::Options place_ = etcd_server().new_place(std::chrono::seconds(120));
};

TEST_F(SagaLog, ForgetsAnEndedSagaWithItsGuardRowsAndKeepsTheOthers) {
  for (const std::string& where : {etcd_settings(place_), std::string()}) {
    const Bank own(postgres, mysql);
    create_calls(own);
    daemon.options = own.daemon_options();
    serve(
        fmt::format("saga_retention_seconds = 1\n{}[sagas.s]\nattempts = 1\n{}", where, kTwoSteps));
    ASSERT_EQ(run("s", "ended").state, State::Completed);
    connect(own.stock)->exec("DROP TABLE calls");
    ASSERT_EQ(run("s", "parked").state, State::Parked);
    ASSERT_TRUE(eventually([&] { return !client.saga("s", "ended"); }));
    EXPECT_THAT(connect(own.orders)->column("SELECT id FROM tmd_guard"),
                ElementsAre(testing::StartsWith("s/parked/a.")));
    EXPECT_THAT(connect(own.stock)->column("SELECT id FROM tmd_guard"), IsEmpty());
  }
  EXPECT_THAT(etcd_server().keys(place_.prefix), Not(testing::Contains(HasSubstr("s/ended"))));
}

TEST_F(SagaLog, ADatabaseThatIsAwayKeepsOnlyItsOwnSagasFromBeingForgotten) {
  serve("saga_retention_seconds = 2\n" + kTwoSteps + counted_step("t", "c", "orders", {"action"}));
  ASSERT_EQ(run("s", "k").state, State::Completed);
  tmctl({"drain", "stock", "--yes", "--reason", "as if it were down"});
  ASSERT_EQ(run("t", "k").state, State::Completed);
  EXPECT_TRUE(eventually([&] { return !client.saga("t", "k"); }));
}

TEST_F(SagaLog, ARestoredLogRepeatsNothingAndNamesTheSagasThatItHasLost) {
  serve(kTwoSteps);
  const std::string backup = daemon.folder() / "backup.db";
  auto blocker = block(bank.stock, "b.action");
  client.start_saga("s", "known", "{}");
  ASSERT_TRUE(reaches("s", "known", "b +action"));
  tmctl({"backup", backup, "--data-dir", daemon.data_dir()});
  blocker->exec("UPDATE calls SET open = 0 WHERE name = 'b.action'");
  blocker->exec("COMMIT");
  ASSERT_EQ(await("s", "known").state, State::Compensated);
  set_open("b.action", true);
  blocker = block(bank.stock, "b.action");
  client.start_saga("s", "lost", "{}");
  ASSERT_TRUE(reaches("s", "lost", "b +action"));
  daemon.kill();
  blocker.reset();
  reset_calls();

  tmctl({"restore", backup, "--data-dir", daemon.data_dir(), "--reason", "the disk died"});
  daemon.start();
  EXPECT_THROW(run("s", "lost"), Unavailable);
  tmctl({"accept", "--log", "--yes", "--reason", "it is the newest"});
  daemon.restart();
  EXPECT_THAT(await("s", "known").trouble, HasSubstr("the log is an older copy"));
  EXPECT_TRUE(eventually_shows(daemon, {"audit", "--action", "saga-lost"}, "s/lost"));
  EXPECT_THAT(daemon.tmctl({"audit"}).out, Not(HasSubstr("s/known")));
  EXPECT_THAT(thrown<Unavailable>([&] { client.saga("s", "lost"); }).what(),
              HasSubstr("has lost it"));
  EXPECT_THROW(run("s", "lost", R"({"retyped": 1})"), SagaConflict);
  EXPECT_THAT(calls_made(bank), IsEmpty());

  EXPECT_EQ(command("retry", "s", "known").status, 0);
  EXPECT_EQ(await("s", "known").state, State::Compensated);
  EXPECT_EQ(run("s", "lost").state, State::Completed);
  EXPECT_THAT(calls_made(bank), ElementsAre("b.action"));
}

TEST_F(SagaLog, ANewLogTellsOfTheGuardRowsThatItFinds) {
  serve(kTwoSteps);
  ASSERT_EQ(run("s", "old").state, State::Completed);
  daemon.stop();
  std::filesystem::remove_all(daemon.data_dir());
  daemon.start();
  EXPECT_EQ(run("s", "new").state, State::Completed);
  EXPECT_THAT(daemon.log(), HasSubstr("before this log used it, such as of the saga s/old"));
}

TEST_F(SagaLog, MovesToEtcdAndBackWithItsSagas) {
  serve(kTwoSteps);
  const std::string config = daemon.folder() / "with-etcd.toml";
  write_file(config, etcd_settings(place_) + read_file(daemon.config_file()));
  ASSERT_EQ(run("s", "ended").state, State::Completed);
  for (const std::string to : {"etcd", "sqlite"}) {
    reset_calls();
    tmctl({"drain", "stock", "--yes", "--reason", "so that it waits"});
    client.start_saga("s", to, "{}");
    ASSERT_TRUE(reaches("s", to, "b +action"));
    daemon.stop();
    tmctl({"migrate", "--to", to, "--config", config, "--reason", "a test"});
    serve((to == "etcd" ? etcd_settings(place_) : "") + kTwoSteps);
    EXPECT_TRUE(run("s", "ended").existed);
    tmctl({"drain", "stock", "--undo", "--yes", "--reason", "go on"});
    EXPECT_EQ(await("s", to).state, State::Completed);
    EXPECT_THAT(calls_made(bank), ElementsAre("a.action", "b.action"));
    EXPECT_THAT(daemon.tmctl({"saga", "list", "--all"}).out, ContainsRegex("ended.*" + to));
  }
}

// The old leader wakes with its step under way, and still believes that it leads.
TEST_F(SagaLog, ADeposedLeaderAddsNothingToWhatItsSuccessorDoes) {
  skip_ending_check();
  DaemonOptions options = bank.daemon_options();
  options.settings = "scan_interval_ms = 50\n" + kTwoSteps;
  Group group(options, place_, 2);
  group.start();
  const Client either(group.addresses());
  Daemon& old = group.daemons[0];
  auto blocker = block(bank.orders, "a.action");
  either.start_saga("s", "k", "{}");
  ASSERT_TRUE(eventually([&] {
    return !postgres.exec("SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'").empty();
  }));
  old.pause();
  etcd_server().depose(place_);
  const Daemon& successor = group.leader(&old);
  ASSERT_TRUE(
      eventually_shows(successor, {"saga", "show", "s", "--key", "k"}, "at +a action\ninput"));
  EXPECT_EQ(successor.tmctl({"saga", "abort", "s", "--key", "k", "--yes", "--reason", "x"}).status,
            0);
  blocker.reset();
  old.resume();
  EXPECT_EQ(either.saga("s", "k", {.wait = kPatience}).value().state, State::Compensated);
  ASSERT_TRUE(old.eventually_logs("no longer its group's leader"));
  EXPECT_EQ(old.stop(), 0);
  EXPECT_THAT(calls_made(bank),
              testing::AnyOf(IsEmpty(), ElementsAre("a.action", "a.compensation")));
  EXPECT_EQ(either.start_saga("s", "next", "{}", {.wait = kPatience}).state, State::Completed);
}

}  // namespace
}  // namespace tmd::test
