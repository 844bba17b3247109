// tmd::Guard, which services put around the work of a step.
#include <tmd/guard.hpp>

#include <fmt/format.h>
#include <tmd/mysql.hpp>
#include <tmd/postgres.hpp>

#include <future>
#include <latch>

#include "tests/database/sagas/sagas.hpp"

namespace tmd::test {
namespace {

using Verdict = Guarded::Verdict;

template <class Driver>
class Guarding : public ServersTest {
 protected:
  Guarding() { Guard(Driver(database_).get()).create_table(); }

  // Adds to the balance, on a connection of its own.
  Guarded call(const std::string& key, int amount, std::latch* start = nullptr) const {
    Driver session(database_);
    if (start) start->arrive_and_wait();
    return Guard(session.get(), {.isolation = isolation_}).step(key, [&] {
      session.exec(fmt::format("UPDATE accounts SET balance = balance + {} WHERE id = 1", amount));
      if (amount == 0) throw Refusal("nothing to add");
      return std::to_string(amount);
    });
  }

  std::vector<Verdict> at_once(const std::vector<std::pair<std::string, int>>& calls) const {
    std::latch start(std::ssize(calls));
    std::vector<std::future<Guarded>> futures(calls.size());
    for (std::size_t i = 0; i < calls.size(); ++i) {
      futures[i] = std::async(std::launch::async,
                              [&, i] { return call(calls[i].first, calls[i].second, &start); });
    }
    std::vector<Verdict> verdicts(calls.size());
    std::ranges::transform(futures, verdicts.begin(), [](auto& one) { return one.get().verdict; });
    return verdicts;
  }

  std::int64_t added() const { return balance(database_) - kOpeningBalance; }

  Address database_ = std::is_same_v<Driver, MysqlSession> ? open_books(mysql, "guarded")
                                                           : open_books(postgres, "guarded");
  Isolation isolation_ = Isolation::RepeatableRead;
};

using GuardDrivers = testing::Types<PostgresSession, MysqlSession>;
TYPED_TEST_SUITE(Guarding, GuardDrivers);

TYPED_TEST(Guarding, CompensationsThatOvertakeTheirActionDoNothingAndBlockIt) {
  for (int round = 0; round < 5; ++round) {
    const std::string step = fmt::format("saga{}.step", round);
    EXPECT_THAT(this->at_once(std::vector(6, std::pair(step + ".compensation", -5))),
                testing::Each(Verdict::Needless));
    const Guarded late = this->call(step + ".action", 5);
    EXPECT_EQ(late.verdict, Verdict::Refused);
    EXPECT_EQ(late.http_status(), 422);
  }
  EXPECT_EQ(this->added(), 0);
}

TYPED_TEST(Guarding, ActionsAndCompensationsThatRaceLeaveNothing) {
  for (int round = 0; round < 8; ++round) {
    const std::pair action(fmt::format("saga{}.step.action", round), 5);
    const std::pair compensation(fmt::format("saga{}.step.compensation", round), -5);
    const auto verdicts = this->at_once({action, compensation, action, compensation, action});
    EXPECT_THAT(std::ranges::count(verdicts, Verdict::Ran), testing::AnyOf(0, 2));
    EXPECT_EQ(this->added(), 0);
  }
}

TYPED_TEST(Guarding, ARepeatGetsTheFirstAnswer) {
  EXPECT_EQ(this->call("s.a.action", 5).verdict, Verdict::Ran);
  EXPECT_EQ(this->call("s.a.action", 7).result, "5");
  EXPECT_EQ(this->call("s.a.confirm", 1).verdict, Verdict::Ran);
  EXPECT_EQ(this->call("s.a.confirm", 1).verdict, Verdict::Repeated);
  EXPECT_EQ(this->call("s.a.compensation", -5).verdict, Verdict::Refused);

  EXPECT_EQ(this->call("s.b.action", 0).verdict, Verdict::Refused);
  EXPECT_EQ(this->call("s.b.action", 7).result, "nothing to add");
  EXPECT_EQ(this->call("s.c.confirm", 7).verdict, Verdict::Refused);
  EXPECT_THROW(this->call("no step", 7), UsageError);
  EXPECT_EQ(this->added(), 6);
}

TYPED_TEST(Guarding, WorkThatThrowsLeavesNoTraceAndOldIdsArePruned) {
  TypeParam session(this->database_);
  const Guard guard(session.get());
  const auto fail = [&]() -> std::string {
    session.exec("UPDATE accounts SET balance = 0");
    throw std::range_error("no");
  };
  EXPECT_THROW(guard.once("id", fail), std::range_error);
  EXPECT_EQ(this->added(), 0);
  for (const char* id : {"id", "old"})
    EXPECT_EQ(guard.once(id, [] { return ""; }).verdict, Verdict::Ran);

  session.exec("UPDATE tmd_guard SET expires = 1 WHERE id = 'old'");
  EXPECT_EQ(guard.prune(), 1U);
  EXPECT_THAT(session.column("SELECT id FROM tmd_guard"), ElementsAre("id"));
}

}  // namespace
}  // namespace tmd::test
