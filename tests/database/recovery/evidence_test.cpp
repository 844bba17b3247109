// What the daemon can tell afterwards: outcomes, witnesses, and damage done from outside.
#include "adapters/mysql/sql.hpp"
#include "adapters/postgres/sql.hpp"
#include "tests/database/recovery/linked_bank.hpp"

namespace tmd::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using xa::Resolution;

std::vector<std::string> witnesses(const Side& side) {
  return connect(side.address)->column("SELECT branch FROM tmd_witness");
}

void finish_by_hand(const Side& side, const std::string& id, Resolution resolution) {
  const std::optional<xa::BranchId> branch = xa::BranchId::parse(side.branch(id));
  if (!branch) FAIL() << id;
  connect(side.address)
      ->exec(side.is_postgres ? postgres::finish_statement(branch->str(), resolution)
                              : mysql::finish_statement(*branch, resolution));
}

using Outcomes = OnEachSide<LinkedBank>;
TMD_ON_EACH_SIDE(Outcomes);

TEST_P(Outcomes, OfEachKindOfTransactionOutliveTheDaemon) {
  Transaction committed = client.begin();
  teller.stage(committed);
  EXPECT_TRUE(eventually_answers(client, committed.id(), Outcome::InProgress));
  committed.commit();

  Transaction abandoned = client.begin();
  teller.stage(abandoned);
  abandoned.rollback();

  Transaction committed_alone = client.begin();
  side.stage_alone(committed_alone);
  committed_alone.commit();

  Transaction abandoned_alone = client.begin();
  side.stage_alone(abandoned_alone);
  abandoned_alone.rollback();

  for (int life = 0; life < 2; ++life) {
    EXPECT_EQ(client.outcome(committed.id()), Outcome::Committed);
    EXPECT_TRUE(eventually_answers(client, committed_alone.id(), Outcome::Committed));
    EXPECT_TRUE(eventually_answers(client, abandoned.id(), Outcome::RolledBack));
    EXPECT_TRUE(eventually_answers(client, abandoned_alone.id(), Outcome::RolledBack));
    daemon.stop();
    daemon.start();
  }
  EXPECT_EQ(client.outcome("tmd1-0k3v9d2m1x7qa-0mxk3p2a1-7-c-38m"), Outcome::Unknown);
}

TEST_P(Outcomes, OfAOnePhaseCommitWhoseConnectionIsLostComeFromItsWitness) {
  for (const bool arrives : {true, false}) {
    Proxy link(side.address.port);
    const auto session = connect(side.address.via(link.port()));
    Transaction tx = client.begin();
    tx.enlist(side.resource, borrow(*session));
    session->exec("INSERT INTO notes VALUES ('" + tx.id() + "')");
    if (arrives) {
      link.after("COMMIT", [&] {
        EXPECT_TRUE(eventually([&] { return side.has_note(tx.id()); }));
        return Proxy::Verdict::Cut;
      });
      tx.commit();
    } else {
      link.before("COMMIT", Proxy::lose);
      failed_commit(tx);
    }
    EXPECT_EQ(side.has_note(tx.id()), arrives);
    EXPECT_EQ(condition_of(*session), Condition::Broken);
  }
}

TEST_P(Outcomes, AndWitnessesAreForgottenPastTheHorizon) {
  configure("retention_seconds = 1");
  const std::string both = teller.transfer(client).id;
  Transaction alone = client.begin();
  side.stage_alone(alone);
  alone.commit();
  EXPECT_TRUE(eventually([&] { return witnesses(side).empty() && witnesses(other).empty(); }));
  for (const std::string& id : {both, alone.id()}) {
    EXPECT_TRUE(eventually([&] {
      const Outcome outcome = client.outcome(id);
      EXPECT_NE(outcome, Outcome::RolledBack);
      return outcome == Outcome::Unknown;
    }));
  }
}

using Witnesses = LinkedBank;

TEST_F(Witnesses, ArePrunedPastThoseOfOpenAndPreparedBranches) {
  teller.transfer(client);
  Teller idler(bank);
  Transaction open = client.begin({.timeout = 5 * kPatience});
  idler.stage(open, {.account = 2});
  for (int i = 0; i < 20; ++i) teller.transfer(client);
  ForkedTransfer prepared(bank, daemon.socket(), {after("XA PREPARE", pause_self)}, {.account = 3},
                          {.timeout = 5 * kPatience});
  ASSERT_TRUE(eventually([&] { return prepared.paused(); }));
  for (int i = 0; i < 20; ++i) teller.transfer(client);

  EXPECT_TRUE(eventually([&] { return witnesses(orders).empty() && witnesses(stock).empty(); }));
  EXPECT_THAT(daemon.log(), Not(HasSubstr("cannot reach"))) << "a lock wait timed out";
  prepared.resume();
  EXPECT_EQ(prepared.answer(), Outcome::Committed);
  open.commit();
}

TEST_F(Witnesses, StayWhileAnotherBranchIsPending) {
  configure("retention_seconds = 1");
  const std::string id = commit_except_on(orders);
  EXPECT_THAT(witnesses(stock), testing::Contains(stock.branch(id)));
  orders_link.heal();
  expect_committed(id);
  EXPECT_TRUE(eventually([&] { return witnesses(stock).empty(); }));
}

class WithoutWitness : public OnEachSide<LinkedBank> {
 protected:
  WithoutWitness() {
    daemon.options.resources[side.is_postgres ? 0 : 1].settings = "witness = false";
  }
};
TMD_ON_EACH_SIDE(WithoutWitness);

TEST_P(WithoutWitness, ADatabaseGetsNoTablesAndIsRecoveredAllTheSame) {
  expect_committed(teller.transfer(client).id);
  const ForkedTransfer undecided(bank, daemon.socket(), {after("XA PREPARE", kill_self)});
  undecided.wait();
  expect_rolled_back(undecided.transaction_id());
  const ForkedTransfer decided(bank, daemon.socket(), {before("COMMIT PREPARED", kill_self)});
  decided.wait();
  expect_committed(decided.transaction_id());
  EXPECT_THROW(witnesses(side), SqlError);
}

TEST_P(WithoutWitness, ABranchThatVanishesIsNotTakenForCommitted) {
  const std::string id = commit_except_on(side);
  if (!side.is_postgres) mysql.restart();  // so that no connection has the branch
  finish_by_hand(side, id, Resolution::Commit);
  link_to(side).heal();
  EXPECT_TRUE(eventually_shows(daemon, {"show", id}, side.branch(id) + " .*unverified"));
}

using Damage = OnEachSide<LinkedBank>;
TMD_ON_EACH_SIDE(Damage);

TEST_P(Damage, DoneWhileTheDaemonIsDownIsReportedForGood) {
  skip_ending_check();
  const std::string id = commit_except_on(side);
  daemon.kill();
  if (!side.is_postgres) mysql.restart();  // so that no connection has the branch
  finish_by_hand(side, id, Resolution::Abort);
  link_to(side).heal();
  for (int life = 0; life < 2; ++life) {
    daemon.start();
    EXPECT_TRUE(eventually_answers(client, id, Outcome::Mixed));
    EXPECT_TRUE(eventually_shows(daemon, {"show", id}, side.branch(id) + " .*damaged"));
    EXPECT_TRUE(eventually_shows(daemon, {"list"}, id + " .*mixed"));
    EXPECT_THAT(Teller(bank).transfer(client).pending, IsEmpty());
    daemon.kill();
  }
  EXPECT_THAT(bank.discrepancies(), ElementsAre(HasSubstr(id)));
}

using PostgresDamage = LinkedBank;

TEST_F(PostgresDamage, ByARollbackInMidCommitReachesTheClient) {
  skip_ending_check();
  Transaction tx = client.begin();
  const auto meddle = [&] { finish_by_hand(orders, tx.id(), Resolution::Abort); };
  teller.stage(tx, {}, {before("COMMIT PREPARED", meddle)});
  EXPECT_THAT(thrown<HeuristicMixed>([&] { tx.commit(); }).damaged_resources(),
              ElementsAre("orders"));
  EXPECT_EQ(condition_of(orders.session), Condition::Idle);
  EXPECT_EQ(condition_of(stock.session), Condition::Idle);
}

TEST_F(PostgresDamage, ByACommitInMidRollbackReachesTheClient) {
  skip_ending_check();
  Transaction tx = client.begin();
  const auto meddle = [&] { finish_by_hand(orders, tx.id(), Resolution::Commit); };
  teller.stage(tx, {}, {before("ROLLBACK PREPARED", meddle)});
  borrow(stock.session)->close();
  EXPECT_THAT(thrown<HeuristicMixed>([&] { tx.commit(); }).damaged_resources(),
              ElementsAre("orders"));
}

TEST_F(PostgresDamage, ByAFailoverIsNamedAndHealsAtTheFailback) {
  teller.transfer(client);
  const PostgresServer laggard(StandbyOf{postgres}, {.arguments = {"--primary_conninfo="}});
  const std::string id = commit_except_on(orders);
  laggard.promote();
  orders_link.redirect(laggard.port());
  orders_link.heal();
  EXPECT_TRUE(eventually_answers(client, id, Outcome::Mixed));
  EXPECT_TRUE(eventually_shows(daemon, {"show", id}, orders.branch(id) + " .*damaged.*failover"));

  orders_link.redirect(postgres.port());
  orders_link.cut();
  expect_committed(id);
  EXPECT_TRUE(eventually_answers(client, id, Outcome::Committed));
}

}  // namespace
}  // namespace tmd::test
