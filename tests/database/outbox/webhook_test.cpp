// A route to an HTTP endpoint, and who relays in a group.
#include <atomic>
#include <mutex>

#include "tests/database/outbox/outbox.hpp"
#include "tests/support/authority.hpp"
#include "tests/support/etcd.hpp"
#include "tests/support/group.hpp"
#include "tests/support/receiver.hpp"

namespace tmd::test {
namespace {

class ToWebhook : public OutboxTest {
 protected:
  std::vector<Receiver::Request> requests(std::size_t at_least) {
    std::vector<Receiver::Request> seen;
    EXPECT_TRUE(eventually([&] {
      const std::scoped_lock lock(mutex_);
      return (seen = requests_).size() >= at_least;
    }));
    return seen;
  }

  Texts bodies(std::size_t at_least) {
    Texts all;
    for (const Receiver::Request& request : requests(at_least)) all.push_back(request.body);
    return all;
  }

  Receiver::Reply answer(const Receiver::Request& request) {
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
    return {request.body == "bad" ? 422 : status_.load(),
            fmt::format("Cannot POST {} {} {}", request.target, request.header("authorization"),
                        request.header("x-api-key"))};
  }

  std::mutex mutex_;
  std::vector<Receiver::Request> requests_;
  std::atomic<int> status_ = 200;
  Receiver receiver_{[this](const Receiver::Request& request) { return answer(request); }};
};

TEST_F(ToWebhook, EachRequestIsSignedAndExact) {
  const std::string secret = "0123456789abcdef-secret";
  write_file(daemon.folder() / "secret", secret + "\r\n");
  start("stock", receiver_.url("/bills?v=1"), "secret_file = 'secret'\ncontent_type = 'text/csv'");
  const Texts payloads = awkward_payloads();
  publish_bytes(bank.stock, payloads);
  EXPECT_EQ(bodies(payloads.size()), payloads);
  publish(*teller.stock, "a\r\nX-Evil: é", "last");

  const Receiver::Request last = requests(payloads.size() + 1).back();
  EXPECT_EQ(last.method + ' ' + last.target, "POST /bills?v=1");
  EXPECT_EQ(last.header("content-type"), "text/csv");
  EXPECT_EQ(last.header("tmd-topic"), "bill");
  EXPECT_EQ(last.header("tmd-key"), "a%0D%0AX-Evil%3A%20%C3%A9");
  for (const Receiver::Request& request : requests(0)) EXPECT_TRUE(request.signed_with(secret));
  EXPECT_FALSE(last.signed_with("another secret"));
}

TEST_F(ToWebhook, TheIdIsTheSameInEachAttemptAndAfterARestart) {
  status_ = Receiver::Reply::kHangUp;
  start("orders", receiver_.url(), "backoff_ms = 5\nmax_backoff_ms = 20\nattempts = 100000");
  publish(teller.orders, "k", "x");
  const std::string id = teller.orders.scalar("SELECT message_id FROM tmd_outbox");
  requests(2);
  daemon.restart();
  status_ = 200;
  EXPECT_TRUE(drains(bank.orders));
  for (const auto& request : requests(3)) EXPECT_EQ(request.header("idempotency-key"), id);
}

TEST_F(ToWebhook, ARefusedMessageIsParkedAndOthersPass) {
  start("orders", receiver_.url(), kHasty);
  publish(teller.orders, "a", "bad");
  publish(teller.orders, "a", "behind it");
  publish(teller.orders, "b", "other");
  EXPECT_THAT(parked(1).at(0).error(), HasSubstr("422"));
  EXPECT_TRUE(drains(bank.orders, 2));
  EXPECT_THAT(bodies(4), UnorderedElementsAre("bad", "bad", "bad", "other"));
}

TEST_F(ToWebhook, AnOutageParksFewOrNoneAndShowsNoSecret) {
  write_file(daemon.folder() / "token", "Bearer hush-token");
  start("orders", receiver_.url("/hush-path?a=1&b=hush-query"),
        kHasty + "authorization_file = 'token'\nheaders.X-Api-Key = 'hush-key'");
  receiver_.stop();
  teller.orders.exec(
      "INSERT INTO tmd_outbox (topic, message_key, payload) "
      "SELECT 'bill', n, n FROM generate_series(1, 40) n");
  for (const int failure : {503, 500}) {
    await_failures(200);
    EXPECT_THAT(status().trouble(), HasSubstr("its destination is down"));
    status_ = failure;
    if (failure == 503) receiver_.start();
  }
  await_failures(200);
  EXPECT_EQ(status().parked(), 0U);
  EXPECT_THAT(status().trouble(), HasSubstr("Cannot POST ***?a=1&b=*** Bearer *** ***"));
  EXPECT_THAT(daemon.log() + daemon.tmctl({"outbox", "status"}).out, Not(HasSubstr("hush")));

  status_ = 200;
  EXPECT_TRUE(drains(bank.orders));
  EXPECT_EQ(requests(0).back().header("authorization"), "Bearer hush-token");
  EXPECT_TRUE(daemon.eventually_logs("route \"bills\" works again"));
}

TEST_F(ToWebhook, MessagesThatLookLikeAnOutageCanBeListedAndDiscarded) {
  status_ = 500;
  start("stock", receiver_.url(), "attempts = 100000\nbackoff_ms = 5\nmax_backoff_ms = 20");
  for (int key = 0; key < 10; ++key) publish(*teller.stock, std::to_string(key), "x");
  ASSERT_TRUE(eventually([&] { return !status().trouble().empty(); }));
  wire::ParkedMessages failing;
  ASSERT_TRUE(eventually([&] {
    failing = from_json<wire::ParkedMessages>(
        daemon.tmctl({"--json", "outbox", "parked", "--failing"}).out);
    return failing.messages().size() == 10;
  }));
  EXPECT_THAT(release("discard", "--all").err, HasSubstr("none is parked"));
  for (const auto& message : failing.messages()) {
    EXPECT_EQ(message.behind(), 0U);
    EXPECT_EQ(release("discard", message.id()).status, 0);
  }
  EXPECT_EQ(rows_in(bank.stock, "tmd_outbox"), 0);
  await_tables();
}

TEST_F(ToWebhook, HttpsNeedsACertificateThatItTrusts) {
  Authority authority;
  TlsOptions identity = authority.issue("receiver");
  identity.ca.clear();
  const Receiver secure([this](const auto& request) { return answer(request); }, identity);
  start("orders", secure.url(), kHasty);
  publish(teller.orders, "k", "private");
  await_failures(4);
  EXPECT_THAT(requests(0), IsEmpty());

  daemon.stop();
  start("orders", secure.url(), fmt::format("ca = '{}'", authority.certificate()));
  EXPECT_THAT(bodies(1), ElementsAre("private"));
}

TEST_F(ToWebhook, AReceiverThatHangsDelaysNeitherPublishersNorAStop) {
  std::atomic<bool> entered = false;
  std::atomic<bool> released = false;
  const Receiver stuck([&](const auto&) {
    entered = true;
    std::ignore = eventually([&] { return released.load(); }, 2 * kPatience);
    return Receiver::Reply{};
  });
  start("stock", stuck.url(), "timeout_ms = 600000");
  publish(*teller.stock, "k", "first");
  EXPECT_TRUE(eventually([&] { return entered.load(); }));
  teller.stock->exec("SET innodb_lock_wait_timeout = 1");
  publish(*teller.stock, "k", "second");
  EXPECT_EQ(daemon.stop(), 0);
  released = true;
  EXPECT_EQ(rows_in(bank.stock, "tmd_outbox"), 2);
}

TEST_F(ToWebhook, OnlyTheLeaderRelays) {
  EtcdCluster cluster;
  Group group(bank.daemon_options(), cluster.new_place(120s), 2);
  for (std::size_t i = 0; i < group.daemons.size(); ++i) {
    group.daemons[i].options.settings += route("orders", receiver_.url(fmt::format("/{}", i)));
  }
  group.start();
  ASSERT_TRUE(eventually_shows(group.daemons[0], {"outbox", "status"}, "[0-9] +0 +- +0 +0"));
  const auto publish_twenty = [&] {
    for (int i = 0; i < 20; ++i) publish(teller.orders, "", "x");
    EXPECT_TRUE(drains(bank.orders));
  };
  publish_twenty();
  ASSERT_EQ(group.tmctl({"handover", "--reason", "a test", "--yes"}).status, 0);
  publish_twenty();

  std::string targets;
  for (const Receiver::Request& request : requests(40)) targets += request.target.back();
  EXPECT_EQ(targets, std::string(20, '0') + std::string(20, '1'));
}

}  // namespace
}  // namespace tmd::test
