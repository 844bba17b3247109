// The daemon as a process: how it starts and stops, and that no client can bring it down.
#include <sys/socket.h>

#include <csignal>
#include <random>

#include "tests/fixtures/paths.hpp"
#include "tests/fixtures/sides.hpp"
#include "tests/fixtures/traffic.hpp"
#include "xa/wire.hpp"

namespace tmd::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::IsEmpty;

std::string frame(std::string_view message) {
  std::string stream;
  xa::append_frame(stream, message);
  return stream;
}

std::string frames(const std::vector<xa::Request>& requests) {
  std::string stream;
  for (const xa::Request& request : requests) stream += frame(xa::encode(request));
  return stream;
}

// Each test ends by committing a transaction that was open all along.
class BadFrames : public BankTest {
 protected:
  void SetUp() override {
    BankTest::SetUp();
    teller.stage(bystander_.emplace(client.begin()));
  }

  void TearDown() override {
    expect_committed(bystander_->commit().id);
    BankTest::TearDown();
  }

  // Sends the bytes and nothing more. Returns the daemon's error, if it has one.
  std::string complaint_about(const std::string& bytes) const {
    const Descriptor socket = connect_to(daemon.socket());
    EXPECT_TRUE(send_all(socket, bytes));
    ::shutdown(socket.get(), SHUT_WR);
    std::string replies;
    for (std::string more; !(more = receive_some(socket)).empty();) replies += more;
    std::string_view rest = replies;
    while (const auto reply = xa::take_frame(rest, xa::kMaxResponseSize)) {
      const xa::Response response = xa::decode_response(*reply);
      if (const auto* failure = std::get_if<xa::Failure>(&response)) return failure->message;
    }
    return {};
  }

  const xa::Hello hello{};
  // The daemon, which starts later, accepts a begin time from its start to a minute ahead.
  const xa::Time soon{
      std::chrono::floor<xa::Duration>(std::chrono::system_clock::now().time_since_epoch() + 55s)};
  const xa::Begin begin{1, soon, 1min};

 private:
  std::optional<Transaction> bystander_;
};

TEST_F(BadFrames, ThatAreNoMessagesAreNamed) {
  EXPECT_THAT(complaint_about("GET / HTTP/1.1\r\n\r\n"), HasSubstr("over the limit"));
  EXPECT_THAT(complaint_about(frames({hello}) + "\xff\xff\xff\xff"), HasSubstr("over the limit"));
  EXPECT_THAT(complaint_about(frame("")), HasSubstr("empty"));
  EXPECT_THAT(complaint_about(frame("\xff\xff\xff")), HasSubstr("message"));
  EXPECT_THAT(complaint_about(frames({xa::Hello{.version = 99}})), HasSubstr("version 99"));
}

TEST_F(BadFrames, ThatAreCutShortAreNamed) {
  const std::string whole = frames({xa::Hello{.application = "x"}});
  for (std::size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT(complaint_about(whole.substr(0, size)), HasSubstr("middle of a frame")) << size;
  }
  EXPECT_THAT(complaint_about(whole), IsEmpty());
}

TEST_F(BadFrames, ThatBreakTheProtocolAreNamed) {
  const std::vector<std::pair<std::vector<xa::Request>, std::string>> cases{
      {{begin}, "Hello must be the first"},
      {{hello, hello}, "Hello must be the first"},
      {{hello, xa::Commit{}}, "none has begun"},
      {{hello, xa::Enlisted{"orders"}}, "none has begun"},
      {{hello, xa::Release{}}, "none has begun"},
      {{hello, begin, begin}, "before the last was released"},
      {{hello, begin, xa::Release{}, begin}, "used again"},
      {{hello, xa::Begin{1, xa::kLatestBegin, 1min}}, "begin time"},
      {{hello, xa::Begin{1, soon, -1min}}, "timeout"},
      {{hello, begin, xa::Enlisted{"nowhere"}}, "no resource \"nowhere\""},
      {{hello, xa::Check{"nowhere"}}, "no resource \"nowhere\""},
      {{hello, xa::Check{"orders"}, xa::Check{"orders"}}, "before the answer"}};
  for (const auto& [requests, complaint] : cases) {
    EXPECT_THAT(complaint_about(frames(requests)), HasSubstr(complaint));
  }
}

TEST_F(BadFrames, WithRandomDamageAreSurvived) {
  const std::string sound = frames({hello, begin, xa::Enlisted{"orders"}, xa::Enlisted{"stock"},
                                    xa::Release{Outcome::RolledBack, "why", {1}},
                                    xa::Inquire{"tmd1-0k3v9d2m1x7qa-0mxk3p2a1-7-c-38m"}});
  std::mt19937 random(1);
  int complaints = 0;
  for (int round = 0; round < 500; ++round) {
    std::string damaged = sound;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    complaints += complaint_about(damaged).empty() ? 0 : 1;
  }
  EXPECT_GT(complaints, 0);
}

using DaemonStart = OnEachSide<>;
TMD_ON_EACH_SIDE(DaemonStart);

TEST_P(DaemonStart, WithADatabaseDownServesTheOtherAndThenBoth) {
  daemon.stop();
  other.server.stop();
  daemon.start();
  EXPECT_TRUE(eventually_shows(daemon, {"status"}, other.resource + ".*unreachable"));

  Transaction alone = client.begin();
  side.stage_alone(alone);
  EXPECT_TRUE(side.has_note(alone.commit().id));

  other.server.start();
  expect_committed(Teller(bank).transfer(client).id);
}

class DaemonProcess : public BankTest {
 protected:
  Finished run_another(const std::filesystem::path& socket, const std::filesystem::path& data) {
    write_file(folder / "tmd.toml", "socket = '" + socket.string() + "'\ndata_dir = '" +
                                        data.string() + "'\n[resources.orders]\nurl = '" +
                                        bank.orders.url() + "'\n");
    return run({{built_program("tmd"), "--config", folder / "tmd.toml"}});
  }

  TempDir folder;
};

TEST_F(DaemonProcess, RefusesTheLogOfOneThatRuns) {
  const Finished second = run_another(folder / "tmd.sock", daemon.data_dir());
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.err, HasSubstr("in use by another tmd"));
  EXPECT_THAT(second.err, HasSubstr(std::to_string(daemon.process().id())));
  expect_committed(teller.transfer(client).id);
}

TEST_F(DaemonProcess, RefusesTheSocketOfOneThatRuns) {
  const Finished second = run_another(daemon.socket(), folder / "data");
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.err, HasSubstr("another process is listening"));
  expect_committed(teller.transfer(client).id);
}

TEST_F(DaemonProcess, LetsAnOpenTransactionCommitBeforeItStops) {
  Transaction tx = client.begin();
  teller.stage(tx);
  daemon.process().signal(SIGTERM);
  ASSERT_TRUE(daemon.eventually_logs("stopping"));
  EXPECT_THAT(tx.commit().pending, IsEmpty());
  EXPECT_EQ(daemon.process().wait(), 0);
  EXPECT_FALSE(std::filesystem::exists(daemon.socket()));
  EXPECT_THROW(Client(daemon.socket(), {.connect_timeout = 0ms}).begin(), Unavailable);

  daemon.start();
  EXPECT_EQ(client.outcome(tx.id()), Outcome::Committed);
  expect_committed(teller.transfer(client).id);
}

using FailingDaemon = OnEachPath<>;
TMD_ON_EACH_PATH(FailingDaemon);

TEST_P(FailingDaemon, ThatRestartsBeforeTheCommitMakesItARetryableRollback) {
  Transaction tx = client.begin();
  teller.stage(tx);
  daemon.restart();
  EXPECT_TRUE(failed_commit(tx).retryable());
  EXPECT_EQ(condition_of(teller.orders), Condition::Idle);
  EXPECT_EQ(condition_of(*teller.stock), Condition::Idle);
  expect_rolled_back(tx.id());
}

TEST_P(FailingDaemon, ThatDoesNotAnswerLeavesTheOutcomeUnknown) {
  teller.transfer(client);
  Transaction tx = client.begin({.patience = kShortWait});
  teller.stage(tx, {}, {after("XA PREPARE", [&] { daemon.pause(); })});
  EXPECT_EQ(thrown<OutcomeUnknown>([&] { tx.commit(); }).id(), tx.id());
  EXPECT_EQ(bank.prepared().size(), 2);
  EXPECT_EQ(condition_of(teller.orders), Condition::Idle);
  EXPECT_EQ(condition_of(*teller.stock), mysql.is_mariadb() ? Condition::Broken : Condition::Idle);

  daemon.resume();
  expect_committed(tx.id());
  EXPECT_EQ(client.outcome(tx.id()), Outcome::Committed);
}

TEST_P(FailingDaemon, KilledAgainAndAgainUnderLoadSplitsNothing) {
  Traffic traffic(bank, client, {.threads = 16});
  for (int kills = 0; kills < 8; ++kills) {
    ASSERT_TRUE(traffic.commits(100));
    daemon.restart();
  }
  ASSERT_TRUE(traffic.commits(100));
  traffic.stop();
  expect_settled();
  traffic.expect_truthful();
}

}  // namespace
}  // namespace tmd::test
