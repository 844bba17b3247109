// tmd::Inbox and tmd::Guard, on each database.
#include <atomic>
#include <thread>

#include <tmd/inbox.hpp>

#include "tests/database/outbox/outbox.hpp"
#include "tests/support/proxy.hpp"

namespace tmd::test {
namespace {

using Verdict = Guarded::Verdict;

Guard guard_on(Session& session, GuardOptions options = {}) {
  return Guard([&session] { return borrow(session); }, std::move(options));
}

void add_one(Session& session) { session.exec("INSERT INTO effects VALUES (1)"); }

class Consumer : public OnEachSide<OutboxTest> {
 protected:
  Consumer() {
    side.session.exec("CREATE TABLE effects (one INT)");
    inbox_.create_table();
  }

  std::int64_t effects() const { return rows_in(side.address, "effects"); }

  const Guard guard_ = guard_on(side.session);
  const Inbox inbox_{guard_};
  const std::function<void()> handler_ = [this] { add_one(side.session); };
};

TMD_ON_EACH_SIDE(Consumer);

TEST_P(Consumer, AMessageTakesEffectOnceAndAFailedHandlerNotAtAll) {
  const auto failing = [&] {
    handler_();
    throw std::domain_error("a bug");
  };
  EXPECT_THROW(inbox_.receive("it's é", failing), std::domain_error);
  EXPECT_EQ(effects(), 0);
  EXPECT_TRUE(inbox_.receive("it's é", handler_));
  EXPECT_FALSE(inbox_.receive("it's é", handler_));
  EXPECT_TRUE(inbox_.receive("IT'S É", handler_));
  EXPECT_EQ(effects(), 2);
  EXPECT_THROW(inbox_.receive("", handler_), UsageError);
  EXPECT_THROW(inbox_.receive(std::string(256, 'x'), handler_), UsageError);

  side.session.exec("BEGIN");
  EXPECT_THROW(inbox_.receive("inside", handler_), UsageError);
  side.session.exec("ROLLBACK");
}

TEST_P(Consumer, CopiesThatComeAtOnceTakeEffectOnce) {
  std::atomic<int> ran = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        const auto session = connect(side.address);
        const Inbox inbox(guard_on(*session));
        for (int id = 0; id < 25; ++id) {
          ran += inbox.receive(std::to_string(id), [&] { add_one(*session); });
        }
      });
    }
  }
  EXPECT_EQ(ran, 25);
  EXPECT_EQ(effects(), 25);
}

TEST_P(Consumer, ACommitWithoutAnAnswerCanBeRepeated) {
  Proxy network(side.address.port);
  const auto session = connect(side.address.via(network.port()));
  network.after("COMMIT", Proxy::lose);
  EXPECT_THROW(Inbox(guard_on(*session)).receive("m", [&] { add_one(*session); }), OutcomeUnknown);
  EXPECT_FALSE(inbox_.receive("m", handler_));
  EXPECT_EQ(effects(), 1);
}

TEST_F(OutboxTest, ACancelDuringAHandlersCommitIsNotCalledARollback) {
  teller.orders.exec(
      "CREATE FUNCTION cancel() RETURNS trigger LANGUAGE plpgsql AS "
      "'BEGIN RAISE query_canceled; END'");
  const Inbox inbox(guard_on(teller.orders));
  inbox.create_table();
  teller.orders.exec(
      "CREATE CONSTRAINT TRIGGER late AFTER INSERT ON tmd_guard INITIALLY DEFERRED "
      "FOR EACH ROW EXECUTE FUNCTION cancel()");
  EXPECT_THROW(inbox.receive("m", [] {}), OutcomeUnknown);
}

TEST_P(Consumer, OnlyIdsWhoseTimeIsUpArePruned) {
  inbox_.receive("kept", handler_);
  Inbox(guard_on(side.session, {.keep = 1s})).receive("brief", handler_);
  EXPECT_TRUE(eventually([&] { return inbox_.prune() == 1; }));
  EXPECT_FALSE(inbox_.receive("kept", handler_));
  EXPECT_TRUE(inbox_.receive("brief", handler_));
}

TEST_P(Consumer, AStepIsRepeatedCompensatedOrFencedOff) {
  const auto step = [&](const std::string& key) {
    const Guarded call = guard_.step(key, [&] {
      handler_();
      return "result of " + key;
    });
    return std::pair(call.verdict, call.result);
  };
  using testing::Pair;
  EXPECT_THAT(step("a.action"), Pair(Verdict::Ran, "result of a.action"));
  EXPECT_THAT(step("a.action"), Pair(Verdict::Repeated, "result of a.action"));
  EXPECT_EQ(step("a.compensation").first, Verdict::Ran);
  EXPECT_EQ(step("a.compensation").first, Verdict::Repeated);
  EXPECT_EQ(step("b.compensation").first, Verdict::Needless);
  EXPECT_EQ(step("b.action").first, Verdict::Refused);
  EXPECT_EQ(step("c.confirm").first, Verdict::Refused);
  EXPECT_EQ(effects(), 2);

  const auto refusing = [&]() -> std::string {
    handler_();
    throw Refusal("no funds");
  };
  EXPECT_EQ(guard_.step("d.action", refusing).http_status(), 422);
  EXPECT_THAT(step("d.action"), Pair(Verdict::Refused, "no funds"));
  EXPECT_EQ(effects(), 2);
}

TEST_P(Consumer, TakesARoutesMessagesInOrderAndStopsAtAFailure) {
  start(other.resource, "resource:" + side.resource);
  Texts payloads = awkward_payloads();
  payloads.insert(payloads.end(), {"refused", "failing", "last"});
  publish_bytes(other.address, payloads);
  ASSERT_TRUE(inbox_becomes(side.address, payloads));

  Texts seen;
  bool mended = false;
  const auto handler = [&](const InboxMessage& message) {
    handler_();
    if (message.payload == "failing" && !mended) throw std::domain_error("a bug");
    EXPECT_EQ(message.topic + message.key, "billk");
    seen.push_back(message.payload);
    if (message.payload == "refused") throw Refusal("not for us");
  };
  EXPECT_EQ(inbox_.consume("refund", handler), 0U);
  EXPECT_EQ(inbox_.consume("bill", handler, 2), 2U);
  EXPECT_THROW(inbox_.consume("bill", handler), std::domain_error);
  EXPECT_THAT(inbox_payloads(side.address), ElementsAre("failing", "last"));
  mended = true;
  EXPECT_EQ(inbox_.consume("bill", handler), 2U);
  EXPECT_EQ(inbox_.consume("bill", handler), 0U);
  EXPECT_EQ(seen, payloads);
  EXPECT_EQ(effects(), std::ssize(payloads) - 1);
}

}  // namespace
}  // namespace tmd::test
