// Standbys and restores: tmd takes no commit for replicated that is not, and notices a lost one.
#include <fmt/format.h>

#include <future>

#include "tests/database/recovery/linked_bank.hpp"

namespace tmd::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// The teller's commits on PostgreSQL wait for a standby that is not there. Nobody else's do.
class AbsentStandby : public LinkedBank {
 protected:
  void SetUp() override {
    restart_with(postgres, {"--synchronous_standby_names=absent", "--synchronous_commit=local"});
    LinkedBank::SetUp();
    teller.orders = PostgresSession(bank.orders);
    teller.orders.exec("CREATE TABLE notes (id text)");
    teller.orders.exec("SET synchronous_commit = on");
  }

  bool one_waits() const { return postgres.exec(std::string("SELECT ") + kWaiters).size() == 1; }
  void let_go() const { postgres.exec(std::string("SELECT pg_cancel_backend(pid) ") + kWaiters); }

  static constexpr const char* kWaiters = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
};

TEST_F(AbsentStandby, KeepsACommitUnknownPastItsTimeout) {
  Transaction tx = client.begin({.timeout = kShortWait, .patience = kShortWait});
  orders.stage_alone(tx);
  EXPECT_THROW(tx.commit(), OutcomeUnknown);
  EXPECT_TRUE(one_waits());
  EXPECT_FALSE(orders.has_note(tx.id()));
  let_go();
  EXPECT_TRUE(eventually_answers(client, tx.id(), Outcome::Committed));
}

TEST_F(AbsentStandby, KeepsABranchFromCountingAsPrepared) {
  auto prepare = std::async(std::launch::async, [&] {
    teller.orders.exec("BEGIN; INSERT INTO notes VALUES (''); PREPARE TRANSACTION 'slow'");
  });
  EXPECT_TRUE(eventually([&] { return one_waits(); }));
  EXPECT_THAT(daemon.tmctl({"recover"}).out, Not(HasSubstr("slow")));
  let_go();
  prepare.get();
  EXPECT_THAT(daemon.tmctl({"recover"}).out, HasSubstr("slow"));
  connect(bank.orders)->exec("ROLLBACK PREPARED 'slow'");
}

using Replica = LinkedBank;

TEST_F(Replica, ThatLaggedIsReportedAfterAFailoverAndServed) {
  const auto stamp = [](const Address& database) {
    return connect(database)->number("SELECT log_position FROM tmd_identity");
  };
  teller.transfer(client);
  const PostgresServer standby(StandbyOf{postgres});
  standby.promote();
  const Address behind = bank.orders.via(standby.port());
  teller.transfer(client);
  ASSERT_TRUE(eventually([&] { return stamp(bank.orders) > stamp(behind); }));
  daemon.tmctl({"recover"});  // by its end the daemon has heard of that stamp
  EXPECT_THAT(daemon.log(), Not(HasSubstr("lost commits")));

  orders_link.redirect(standby.port());
  orders_link.cut();
  orders_link.heal();
  EXPECT_TRUE(daemon.eventually_logs("may have lost commits"));
  EXPECT_TRUE(eventually_shows(daemon, {"audit", "--action", "damage"}, "orders.*is now back at"));
  EXPECT_TRUE(eventually_shows(daemon, {"status"}, "orders +[a-z]+ +ready"));
}

TEST_F(Replica, IsPassedOverAmongSeveralHosts) {
  const PostgresServer standby(StandbyOf{postgres});
  const Address& primary = bank.orders;
  daemon.options.resources[0].url =
      fmt::format("postgresql://{}:{}@127.0.0.1:{},127.0.0.1:{}/{}", primary.user, primary.password,
                  standby.port(), primary.port, primary.database);
  daemon.restart();
  expect_committed(teller.transfer(client).id);
}

}  // namespace
}  // namespace tmd::test
