// Stops, restarts and reloads fail no commit, and systemd hears of each.
#include <fmt/format.h>

#include <atomic>
#include <csignal>
#include <future>

#include "tests/database/service/manager.hpp"
#include "tests/database/service/service.hpp"

namespace tmd::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::StartsWith;

constexpr int kRounds = 5;

// Nothing here may depend on how fast a busy machine starts a daemon or ends a transaction.
const ClientOptions kPatient{.connect_timeout = kPatience, .restart_timeout = kPatience};
const std::string kLongDrain = "drain_seconds = 60\n";

// Transfers without a pause or a retry. Any error fails the test.
class Load {
 public:
  Load(const Bank& bank, const Client& client) {
    for (int account = 1; account <= 6; ++account) {
      threads_.emplace_back([this, &bank, client, account](const std::stop_token& stop) {
        Teller teller(bank);
        while (!stop.stop_requested()) {
          ASSERT_EQ(error_of([&] { teller.transfer(client, {account, 1}); }), "");
          ++commits_;
        }
      });
    }
  }

  [[nodiscard]] bool goes_on() const {
    return eventually([this, goal = commits_ + 30] { return commits_ >= goal; });
  }

 private:
  std::atomic<int> commits_ = 0;
  std::vector<std::jthread> threads_;
};

class Restart : public ServiceTest {
 protected:
  void restart_under_load(const Client& application) {
    const Load load(bank, application);
    for (int round = 0; round < kRounds; ++round) {
      ASSERT_TRUE(load.goes_on());
      EXPECT_EQ(daemon.stop(), 0);
      daemon.start();
    }
    EXPECT_TRUE(load.goes_on());
  }

  void begin_drain() {
    daemon.process().signal(SIGTERM);
    ASSERT_TRUE(daemon.eventually_logs("stopping once"));
  }

  std::future<Receipt> transfer_meanwhile(const ClientOptions& options) {
    return std::async(std::launch::async, [this, options] {
      return Teller(bank).transfer(Client(daemon.socket(), options), {.account = 2});
    });
  }

  Manager manager_;
};

TEST_F(Restart, UnderLoad) {
  start(kLongDrain);
  restart_under_load(Client(daemon.socket(), kPatient));
}

TEST_F(Restart, UnderLoadOverTls) {
  start(kLongDrain + tls_settings(authority_.issue("tmd")));
  ClientOptions options = kPatient;
  options.tls = authority_.issue("shop");
  restart_under_load(Client(address("tls"), options));
}

TEST_F(Restart, UnderLoadWithSocketActivation) {
  start(kLongDrain);
  daemon.stop();
  const Descriptor socket = listen_on(daemon.socket());
  std::unique_ptr<Process> process;
  const Load load(bank, Client(daemon.socket(), kPatient));  // it waits in the backlog
  for (int round = 1; round <= kRounds; ++round) {
    if (process) {
      process->signal(SIGTERM);
      EXPECT_EQ(process->wait(), 0) << process->err();
      EXPECT_TRUE(connect_to(daemon.socket()));
    }
    process = manager_.activate(daemon.config_file(), socket);
    ASSERT_TRUE(eventually([&] { return manager_.count("READY=1") == round; })) << process->err();
    EXPECT_TRUE(load.goes_on());
  }
}

TEST_F(Restart, ASocketThatIsNotInTheConfigIsAnError) {
  start();
  daemon.stop();
  const auto process =
      manager_.activate(daemon.config_file(), listen_on(daemon.folder() / "other.sock"));
  EXPECT_EQ(process->wait(), 1);
  EXPECT_THAT(process->err(), HasSubstr("other.sock, which is not in the config"));
  EXPECT_EQ(manager_.news(), "");
}

TEST_F(Restart, BeginOutwaitsADrainThatIsLongerThanItsConnectTimeout) {
  start(kLongDrain);
  Transaction tx = client.begin();
  teller.stage(tx);
  edit_config("drain_seconds", "overlap = false\ndrain_seconds");
  ASSERT_TRUE(reload());
  EXPECT_THAT(get("/readyz"), StartsWith("HTTP/1.1 503"));

  const Client hasty(daemon.socket(), {.connect_timeout = 1ms, .restart_timeout = 1ms});
  EXPECT_THAT(error_of([&] { hasty.begin(); }), HasSubstr("it is draining"));
  std::future<Receipt> waiting = transfer_meanwhile({.connect_timeout = 1s});
  EXPECT_EQ(waiting.wait_for(1500ms), std::future_status::timeout);
  tx.commit();
  expect_committed(waiting.get().id);
}

TEST_F(Restart, ABeginThatTheDaemonHasNotReadYetHoldsUpTheDrain) {
  start(kLongDrain);
  teller.transfer(client);
  daemon.pause();
  Transaction tx = client.begin();
  std::future<Receipt> in_backlog = transfer_meanwhile(kPatient);
  daemon.process().signal(SIGTERM);
  daemon.resume();
  ASSERT_TRUE(daemon.eventually_logs("stopping once"));
  teller.stage(tx);
  const Receipt receipt = tx.commit();
  EXPECT_EQ(daemon.process().wait(), 0);
  daemon.start();
  expect_committed(in_backlog.get().id);
  expect_committed(receipt.id);
}

TEST_F(Restart, ABeginThatCrossesTheGoodbyeIsTakenBack) {
  start(kLongDrain);
  const Transaction holds_the_drain = client.begin();
  client::Session session = open_session();
  ASSERT_TRUE(session.reusable());
  begin_drain();
  ASSERT_TRUE(metric_becomes("tmd_ready", 0));
  const xa::TxId id = session.next_id();
  EXPECT_FALSE(session.begin({id.sequence, id.begun, kPatience}));
  daemon.kill();
}

TEST_F(Restart, ADrainIsBounded) {
  start("drain_seconds = 1");
  Transaction tx = client.begin();
  teller.stage(tx);
  EXPECT_EQ(daemon.stop(), 0);
  EXPECT_THAT(daemon.log(), HasSubstr("some transactions are still open"));
  EXPECT_FALSE(std::filesystem::exists(daemon.socket()));
  EXPECT_THROW(tx.commit(), RolledBack);
  expect_rolled_back(tx.id());
}

TEST_F(Restart, SystemdHearsOfEachState) {
  daemon.options.environment = manager_.environment();
  start();
  EXPECT_TRUE(reload());
  edit_config("[metrics]", "overlap = false\n[metrics]");
  EXPECT_TRUE(reload());
  ASSERT_TRUE(eventually([&] { return manager_.count("READY=1") == 3; }));
  edit_config("overlap", "overlop");
  EXPECT_FALSE(reload());
  EXPECT_EQ(daemon.stop(), 0);
  EXPECT_THAT(manager_.news(),
              testing::MatchesRegex(
                  "READY=1\n(RELOADING=1\nMONOTONIC_USEC=[0-9]+\nREADY=1\n){3}STOPPING=1\n"));
}

TEST_F(Restart, TheWatchdogIsFedWhileADatabaseHangs) {
  daemon.options.environment = manager_.environment();
  daemon.options.environment["WATCHDOG_USEC"] = "300000";
  daemon.start();
  postgres.pause();
  const int before = manager_.count("WATCHDOG=1");
  EXPECT_TRUE(eventually([&] { return manager_.count("WATCHDOG=1") >= before + 8; }));
  postgres.resume();
  daemon.kill();
  daemon.options.environment.clear();
}

using Reload = Restart;

TEST_F(Reload, ResourcesComeAndGoUnderLoad) {
  start(kLongDrain);
  const pid_t process = daemon.process().id();
  const std::string extra = fmt::format("[resources.extra]\nurl = '{}'\n", bank.orders.url());
  const Load load(bank, Client(daemon.socket(), kPatient));
  for (int round = 1; round <= kRounds; ++round) {
    ASSERT_TRUE(load.goes_on());
    ASSERT_TRUE(reload());  // in place
    round % 2 == 1 ? edit_config("[metrics]", extra + "[metrics]") : edit_config(extra, "");
    ASSERT_TRUE(reload());
    ASSERT_TRUE(metric_becomes("tmd_incarnation", round + 1));
  }
  EXPECT_TRUE(load.goes_on());
  EXPECT_EQ(error_of([&] { client.begin().enlist("extra", borrow(teller.orders)); }), "");
  EXPECT_EQ(daemon.process().id(), process);
}

TEST_F(Reload, ABadOneChangesNothing) {
  start();
  const std::string good = read_file(daemon.config_file());
  const auto check = [&] {
    return run({{built_program("tmd"), "--check-config", "--config", daemon.config_file()}});
  };
  EXPECT_EQ(check().status, 0);

  edit_config("[metrics]", "limits.connections = 7\nlog_levle = 'error'\n[metrics]");
  EXPECT_EQ(check().status, 1);
  EXPECT_THAT(check().err, HasSubstr("log_levle: unknown key"));
  EXPECT_FALSE(reload());
  EXPECT_TRUE(daemon.eventually_logs("log_levle: unknown key"));

  write_file(daemon.config_file(), "limits.connections = 7\n" + good);
  edit_config("tmd.sock", "new.sock");
  EXPECT_FALSE(reload());
  EXPECT_TRUE(daemon.eventually_logs("a change of socket needs a restart"));
  EXPECT_NE(metric("tmd_connections_limit"), 7);
  expect_committed(teller.transfer(client).id);

  edit_config("new.sock", "tmd.sock");
  EXPECT_TRUE(reload());
  EXPECT_EQ(metric("tmd_connections_limit"), 7);
  EXPECT_EQ(metric("tmd_incarnation"), 1);
}

TEST_F(Reload, APasswordIsSwappedInPlace) {
  const std::string role = bank.orders.database + "_daemon";
  postgres.exec("CREATE ROLE " + role + " LOGIN SUPERUSER PASSWORD 'first'");
  const std::filesystem::path file = daemon.folder() / "password";
  write_file(file, "first\n");
  daemon.options.resources[0] = {"orders", bank.orders.as(role, "").url(),
                                 "password_file = 'password'"};
  start();
  teller.transfer(client);

  write_file(file, "mistaken\n");
  ASSERT_TRUE(reload());
  EXPECT_TRUE(daemon.eventually_logs("could not connect to \"orders\" with its new password"));
  expect_committed(teller.transfer(client).id);

  postgres.exec("ALTER ROLE " + role + " PASSWORD 'second'");
  write_file(file, "second\n");
  ASSERT_TRUE(reload());
  EXPECT_TRUE(daemon.eventually_logs("the new password of \"orders\" works"));
  postgres.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '" + role +
                "'");
  ASSERT_TRUE(daemon.eventually_logs("cannot reach \"orders\""));
  EXPECT_TRUE(metric_becomes("tmd_resource_up{resource=\"orders\"}", 1));
  EXPECT_EQ(metric("tmd_incarnation"), 1);
}

}  // namespace
}  // namespace tmd::test
