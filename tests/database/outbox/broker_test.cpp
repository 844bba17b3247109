// A route to RabbitMQ.
#include "tests/support/broker.hpp"
#include "tests/database/outbox/outbox.hpp"
#include "tests/support/authority.hpp"
#include "tests/support/proxy.hpp"

namespace tmd::test {
namespace {

// The tests share it, because starting it takes seconds.
struct SharedBroker {
  Authority authority;
  Broker server{authority.issue("broker"), "max_message_size = 400000"};
};

class ToBroker : public OutboxTest {
 protected:
  static void SetUpTestSuite() { shared.emplace(); }
  static void TearDownTestSuite() { shared.reset(); }

  void start(const std::string& url, const std::string& settings = {}) {
    OutboxTest::start("orders", url, fmt::format("routing_key = '{}'\n{}", name_, settings));
  }

  static Texts take(Queue& queue, std::size_t count) {
    Texts bodies;
    while (bodies.size() < count) {
      const Queue::Delivery delivery = queue.next().value();
      queue.acknowledge(delivery);
      bodies.push_back(delivery.body);
    }
    return bodies;
  }

  static inline std::optional<SharedBroker> shared;
  Broker& broker_ = shared.value().server;
  const std::string name_ = bank.orders.database;
};

TEST_F(ToBroker, MessagesArePersistentExactAndInOrder) {
  Queue queue(broker_.port(), name_);
  start(broker_.url(), "content_type = 'text/csv'");
  teller.orders.exec("BEGIN");
  publish(teller.orders, "B-1", "first");
  const std::string id = teller.orders.scalar("SELECT message_id FROM tmd_outbox");
  teller.orders.exec("COMMIT");

  const Queue::Delivery first = queue.next().value();
  EXPECT_THAT((Texts{first.id, first.type, first.key, first.content_type, first.body}),
              ElementsAre(id, "bill", "B-1", "text/csv", "first"));
  EXPECT_TRUE(first.persistent);

  const Texts payloads = awkward_payloads();
  publish_bytes(bank.orders, payloads);
  EXPECT_EQ(take(queue, payloads.size()), payloads);
  EXPECT_TRUE(drains(bank.orders));
}

TEST_F(ToBroker, AnUnroutableMessageIsNotSent) {
  start(broker_.url(), kHasty);
  publish(teller.orders, "k", "homeless");
  EXPECT_THAT(parked(1).at(0).error(), HasSubstr("no queue takes the routing key"));
  EXPECT_EQ(status().delivered(), 0U);

  Queue queue(broker_.port(), name_);
  EXPECT_EQ(release("retry", "--all").status, 0);
  EXPECT_THAT(take(queue, 1), ElementsAre("homeless"));
}

TEST_F(ToBroker, AFullQueueParksNothing) {
  Queue queue(broker_.port(), name_, 1);
  start(broker_.url(), kHasty);
  for (const char* payload : {"1", "2", "3"}) publish(teller.orders, "k", payload);
  await_failures(6);
  EXPECT_EQ(status().backlog(), 2U);
  EXPECT_THAT(take(queue, 3), ElementsAre("1", "2", "3"));
}

TEST_F(ToBroker, AMessageThatIsTooLargeForItIsParkedAlone) {
  Queue queue(broker_.port(), name_);
  start(broker_.url(), kHasty);
  teller.orders.exec(
      "INSERT INTO tmd_outbox (topic, payload) VALUES ('bill', repeat('x', 500000)), ('bill', "
      "'y')");
  EXPECT_THAT(parked(1).at(0).error(), HasSubstr("larger than"));
  EXPECT_THAT(take(queue, 1), ElementsAre("y"));
}

TEST_F(ToBroker, AMessageWhoseConfirmIsLostGoesAgainWithItsId) {
  Queue queue(broker_.port(), name_);
  Proxy network(broker_.port());
  network.after("unconfirmed", Proxy::lose);
  start(Broker::url_at("amqp", network.port()));
  publish(teller.orders, "k", "unconfirmed");
  const Queue::Delivery first = queue.next().value();
  EXPECT_EQ(queue.next().value().id, first.id);
  EXPECT_TRUE(drains(bank.orders));
}

TEST_F(ToBroker, AWrongPasswordOrExchangeHoldsUpTheRouteAndParksNothing) {
  write_file(daemon.folder() / "password", "wrong-password");
  for (const auto& [setting, cause] : {std::pair{"password_file = 'password'", "ACCESS_REFUSED"},
                                       {"exchange = 'missing'", "no exchange 'missing'"}}) {
    daemon.options.settings = route("orders", broker_.url(), kHasty + setting);
    daemon.start();
    ASSERT_TRUE(eventually([&] { return status().has_counted_ms_ago(); }));
    publish(teller.orders, "", "x");
    await_failures(5);
    EXPECT_THAT(status().trouble(), HasSubstr(cause));
    EXPECT_EQ(status().parked(), 0U);
    EXPECT_THAT(daemon.log() + daemon.tmctl({"outbox", "status"}).out,
                Not(testing::AnyOf(HasSubstr(Broker::kPassword), HasSubstr("wrong-password"))));
    daemon.stop();
  }
}

TEST_F(ToBroker, AmqpsNeedsACertificateThatItTrusts) {
  Queue queue(broker_.port(), name_);
  const std::string url = Broker::url_at("amqps", broker_.tls_port());
  start(url, kHasty);
  publish(teller.orders, "k", "private");
  await_failures(2);
  EXPECT_EQ(status().delivered(), 0U);

  daemon.stop();
  start(url, fmt::format("ca = '{}'", shared.value().authority.certificate()));
  EXPECT_THAT(take(queue, 1), ElementsAre("private"));
}

TEST_F(ToBroker, OneWithAnotherNameOrAnAlarmGetsNothingAndParksNothing) {
  Authority authority;
  const Broker odd(authority.issue("broker", "DNS:other.example"),
                   "disk_free_limit.absolute = 1000000GB");
  const Queue queue(odd.port(), name_);
  start(Broker::url_at("amqps", odd.tls_port()),
        fmt::format("{}ca = '{}'", kHasty, authority.certificate()));
  publish(teller.orders, "k", "x");
  EXPECT_TRUE(eventually_shows(daemon, {"outbox", "status"}, "could not connect: .*SSL"));

  daemon.stop();
  daemon.options.settings = route("orders", odd.url(), kHasty + "routing_key = '" + name_ + "'");
  daemon.start();
  EXPECT_TRUE(eventually_shows(daemon, {"outbox", "status"}, "blocks publishers: .*disk"));
  await_failures(5);
  EXPECT_EQ(status().parked() + status().delivered(), 0U);
}

}  // namespace
}  // namespace tmd::test
