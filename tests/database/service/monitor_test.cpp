// Metrics, health pages and JSON logs.
#include <google/protobuf/util/json_util.h>
#include <sys/resource.h>

#include <sstream>

#include "tests/database/service/service.hpp"
#include "tests/support/proxy.hpp"
#include "tmd/log_line.pb.h"

namespace tmd::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

using Monitor = ServiceTest;

TEST_F(Monitor, IsOffUnlessConfigured) {
  daemon.start();
  expect_committed(teller.transfer(client).id);
  const std::string listening = read_file("/proc/net/tcp") + read_file("/proc/net/tcp6");
  const std::string descriptors = "/proc/" + std::to_string(daemon.process().id()) + "/fd";
  for (const auto& entry : std::filesystem::directory_iterator(descriptors)) {
    std::error_code closed;
    const std::string target = std::filesystem::read_symlink(entry, closed);
    if (!target.starts_with("socket:[")) continue;
    const std::string inode = target.substr(8, target.size() - 9);
    EXPECT_THAT(listening, testing::Not(testing::ContainsRegex(" 0A [^\n]* " + inode + " ")));
  }
}

TEST_F(Monitor, AnswersOnlyItsPages) {
  start();
  EXPECT_THAT(get("/healthz"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(get("/readyz?verbose"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(get("/"), StartsWith("HTTP/1.1 404"));
  EXPECT_THAT(http("DELETE /metrics HTTP/1.1\r\n\r\n"), StartsWith("HTTP/1.1 405"));
  EXPECT_EQ(http("\x01\x02 nonsense\r\n\r\n"), "");
}

TEST_F(Monitor, EveryMetricIsDocumented) {
  start(tls_settings(authority_.issue("tmd")));
  const std::string manual = read_file(source_dir() / "docs/operations.md");
  const std::string response = get("/metrics");
  std::istringstream page(response.substr(response.find("\r\n\r\n") + 4));
  int families = 0;
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("# TYPE ")) {
      ++families;
      EXPECT_THAT(manual, HasSubstr('`' + line.substr(7, line.rfind(' ') - 7) + '`'));
    } else if (!line.starts_with("# HELP ")) {
      EXPECT_THAT(line, testing::MatchesRegex(R"(tmd_[a-z_]+(\{[a-z]+="[^"]+"\})? [0-9.e+-]+)"));
    }
  }
  EXPECT_GT(families, 0);
}

TEST_F(Monitor, CountsAndTimesTransactions) {
  start();
  for (int i = 0; i < 3; ++i) teller.transfer(client);
  Transaction tx = client.begin();
  teller.stage(tx);
  EXPECT_TRUE(metric_becomes("tmd_commit_duration_seconds_count", 3));
  EXPECT_TRUE(metric_becomes("tmd_open_transactions", 1));
  EXPECT_TRUE(eventually([&] { return metric("tmd_oldest_open_transaction_age_seconds") > 0; }));
  tx.rollback();
  EXPECT_TRUE(metric_becomes("tmd_transactions_total{outcome=\"rolled_back\"}", 1));
  EXPECT_EQ(metric("tmd_transactions_total{outcome=\"committed\"}"), 3);
  EXPECT_EQ(metric("tmd_commit_duration_seconds_bucket{le=\"+Inf\"}"), 3);
  EXPECT_GT(metric("tmd_commit_duration_seconds_sum"), 0);
  EXPECT_GE(metric("tmd_log_write_duration_seconds_count"), 3);
}

TEST_F(Monitor, ShowsABranchThatWaitsForItsDatabase) {
  Proxy proxy(bank.orders.port);
  daemon.options.resources[0].url = bank.orders.via(proxy.port()).url();
  start("scan_interval_ms = 20");
  ForkedTransfer transfer(bank, daemon.socket(), {before("COMMIT PREPARED", pause_self)});
  ASSERT_TRUE(eventually([&] { return transfer.paused(); }));
  proxy.refuse();
  transfer.kill();

  const std::string orders = "{resource=\"orders\"}";
  EXPECT_TRUE(metric_becomes("tmd_resource_up" + orders, 0));
  EXPECT_TRUE(metric_becomes("tmd_pending_branches" + orders, 1));
  EXPECT_GT(metric("tmd_oldest_prepared_branch_age_seconds" + orders), 0);
  EXPECT_TRUE(eventually([&] { return metric("tmd_scan_age_seconds" + orders) > 0.2; }));
  EXPECT_EQ(metric("tmd_resource_up{resource=\"stock\"}"), 1);
  EXPECT_EQ(metric("tmd_ready"), 1);

  proxy.heal();
  EXPECT_TRUE(metric_becomes("tmd_oldest_prepared_branch_age_seconds" + orders, 0));
  expect_committed(transfer.transaction_id());
}

TEST_F(Monitor, ShowsAForeignBranchWithoutItsName) {
  start("scan_interval_ms = 20");
  teller.orders.exec("BEGIN; PREPARE TRANSACTION 'x\"} 1\nforged 1'");
  const std::string orders = "{resource=\"orders\"}";
  EXPECT_TRUE(metric_becomes("tmd_unclaimed_branches" + orders, 1));
  EXPECT_TRUE(
      eventually([&] { return metric("tmd_oldest_prepared_branch_age_seconds" + orders) > 0.1; }));
  EXPECT_THAT(get("/metrics"), testing::Not(HasSubstr("forged")));
  teller.orders.exec("ROLLBACK PREPARED 'x\"} 1\nforged 1'");
  EXPECT_TRUE(metric_becomes("tmd_unclaimed_branches" + orders, 0));
}

TEST_F(Monitor, ShowsAMixedOutcomeAndLogsItAsJson) {
  skip_ending_check();
  start("log_format = 'json'");
  const std::string name = "a \"shop\"\n\\";
  Transaction tx = Client(daemon.socket(), {.application = name}).begin();
  const auto sabotage = [&] {
    connect(bank.orders)->exec("ROLLBACK PREPARED '" + tx.id() + ".0.orders'");
  };
  teller.stage(tx, {}, {before("COMMIT PREPARED", sabotage)});
  EXPECT_THROW(tx.commit(), HeuristicMixed);
  EXPECT_TRUE(metric_becomes("tmd_mixed_transactions", 1));
  client::Session(daemon.socket(), {.application = name}, kPatience)
      .ask<xa::Granted>(xa::Commit{}, client::after(kPatience));
  EXPECT_EQ(daemon.stop(), 0);

  std::istringstream log(daemon.log());
  std::string seen;
  for (std::string text; std::getline(log, text);) {
    wire::LogLine line;
    EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(text, &line).ok()) << text;
    EXPECT_THAT(line.time(), testing::MatchesRegex("[0-9-]{10}T[0-9:.]{12}[+-][0-9:]{5}"));
    seen += line.level() + '|' + line.transaction() + '|' + line.message() + '\n';
  }
  EXPECT_THAT(seen, HasSubstr("error|" + tx.id() + "|mixed outcome"));
  EXPECT_THAT(seen, HasSubstr("warning||closing the connection of a \"shop\"\\x0a\\, "));
}

TEST_F(Monitor, IsNotReadyWhileTheLogFails) {
  start();
  teller.transfer(client);
  rlimit usual{};
  checked(::prlimit(daemon.process().id(), RLIMIT_FSIZE, nullptr, &usual), "prlimit");
  const rlimit full{1, usual.rlim_max};
  checked(::prlimit(daemon.process().id(), RLIMIT_FSIZE, &full, nullptr), "prlimit");
  Transaction tx = client.begin({.patience = std::chrono::milliseconds(300)});
  teller.stage(tx);
  EXPECT_THROW(tx.commit(), Error);
  EXPECT_TRUE(metric_becomes("tmd_log_failing", 1));
  EXPECT_THAT(get("/readyz"), testing::AllOf(StartsWith("HTTP/1.1 503"), HasSubstr("is failing")));
  EXPECT_THAT(get("/healthz"), StartsWith("HTTP/1.1 200"));

  checked(::prlimit(daemon.process().id(), RLIMIT_FSIZE, &usual, nullptr), "prlimit");
  EXPECT_TRUE(metric_becomes("tmd_ready", 1));
}

}  // namespace
}  // namespace tmd::test
