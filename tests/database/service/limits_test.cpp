// Limits give a quick refusal, and peers that stall cost nothing lasting.
#include <fmt/format.h>
#include <sys/resource.h>

#include "tests/database/service/service.hpp"
#include "xa/tmd.pb.h"
#include "xa/wire.hpp"

namespace tmd::test {
namespace {

using testing::HasSubstr;

std::string frame(const xa::Request& request) {
  std::string bytes;
  xa::append_frame(bytes, xa::encode(request));
  return bytes;
}

class Limits : public ServiceTest {
 protected:
  std::string refusal() const {
    return error_of([this] { client.begin(); });
  }

  Descriptor peer_that_sends(const std::string& bytes) const {
    Descriptor socket = connect_to(daemon.socket());
    EXPECT_TRUE(send_all(socket, bytes));
    return socket;
  }

  void limit_descriptors(rlim_t soft, rlim_t hard) {
    const rlimit limit{soft, hard};
    checked(::prlimit(daemon.process().id(), RLIMIT_NOFILE, &limit, nullptr), "prlimit");
    ASSERT_TRUE(reload());
  }

  static std::string drops(const char* reason) {
    return fmt::format("tmd_connections_dropped_total{{reason=\"{}\"}}", reason);
  }
};

TEST_F(Limits, TooManyConnectionsAreRefusedButNotTmctl) {
  start("limits.connections = 2");
  {
    const Transaction first = client.begin();
    const Transaction second = client.begin();
    EXPECT_THAT(refusal(), HasSubstr("limit of 2 connections"));
    EXPECT_EQ(daemon.tmctl({"status"}).status, 0);
  }
  expect_committed(teller.transfer(client).id);
  EXPECT_EQ(metric(drops("limit")), 1);
}

TEST_F(Limits, TooManyTransactionsAreRefusedUntilSomeEnd) {
  start("limits.transactions = 2");
  Transaction first = client.begin();
  const Transaction second = client.begin();
  ASSERT_TRUE(metric_becomes("tmd_open_transactions", 2));
  EXPECT_THAT(refusal(), HasSubstr("limit of 2 unfinished transactions"));
  EXPECT_EQ(daemon.tmctl({"list"}).status, 0);
  first.rollback();
  EXPECT_TRUE(eventually([this] { return refusal().empty(); }));
}

TEST_F(Limits, AHugeFrameIsRefusedByItsHeader) {
  start();
  EXPECT_THAT(read_to_end(peer_that_sends("\x7f\xff\xff\xff")), HasSubstr("limit of 1048576"));
}

TEST_F(Limits, TooManyBranchesAreRefused) {
  start();
  client::Session session = open_session();
  const xa::TxId id = session.next_id();
  ASSERT_TRUE(session.begin({id.sequence, id.begun, kPatience}));
  for (std::size_t i = 0; i <= xa::kMaxBranches; ++i) session.tell(xa::Enlisted{"orders", true});
  const auto failure = session.expect<xa::Failure>(client::after(kPatience));
  EXPECT_THAT(failure.value_or(xa::Failure{}).message, HasSubstr("at most 1000 branches"));
}

TEST_F(Limits, StalledPeersAreDroppedAndIdleOnesStay) {
  start("limits.peer_timeout_ms = 700\n" + tls_settings(authority_.issue("tmd")));
  client::Session idle = open_session();
  const Descriptor silent = peer_that_sends("");
  const Descriptor halting =
      peer_that_sends(frame(xa::Hello{}) + frame(xa::Inquire{"x"}).substr(0, 6));
  const Descriptor handshake = connect_to(tcp_port_.number());
  ASSERT_TRUE(send_all(handshake, "\x16\x03\x01"));
  const Descriptor scraper = connect_to(metrics_port_.number());
  ASSERT_TRUE(send_all(scraper, "GET /metr"));

  EXPECT_THAT(read_to_end(halting), HasSubstr("did not finish a frame"));
  for (const Descriptor* socket : {&silent, &handshake, &scraper}) read_to_end(*socket);
  EXPECT_EQ(metric(drops("timeout")), 3);
  EXPECT_TRUE(idle.reusable());
}

TEST_F(Limits, APeerThatNeverReadsIsDropped) {
  start("limits.peer_timeout_ms = 700");
  const Descriptor deaf = peer_that_sends(frame(xa::Hello{}));
  wire::Request status;
  status.mutable_status();
  std::string questions;
  for (int i = 0; i < 5000; ++i) xa::append_frame(questions, status.SerializeAsString());
  ASSERT_TRUE(send_all(deaf, questions));  // their answers are more than a socket holds
  EXPECT_TRUE(daemon.eventually_logs("it does not read its answers"));
  EXPECT_EQ(metric("tmd_connections"), 0);
}

TEST_F(Limits, SilentPeersCannotUseUpTheDescriptors) {
  start();
  limit_descriptors(64, 200);
  EXPECT_THAT(read_file(fmt::format("/proc/{}/limits", daemon.process().id())),
              testing::ContainsRegex("Max open files +200 +200"));
  EXPECT_EQ(metric("tmd_connections_limit"), 100);
  EXPECT_TRUE(daemon.eventually_logs("room for only 100 connections"));

  std::vector<Descriptor> silent(300);
  for (Descriptor& socket : silent) socket = connect_to(daemon.socket());
  expect_committed(teller.transfer(client).id);
  EXPECT_GE(metric(drops("limit")), 1);
  EXPECT_THAT(daemon.log(), testing::Not(HasSubstr("could not accept")));
}

}  // namespace
}  // namespace tmd::test
