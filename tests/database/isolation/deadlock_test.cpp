// Cycles of lock waits that no single server can see.
#include <fmt/format.h>

#include <atomic>
#include <barrier>
#include <future>

#include "tests/fixtures/sides.hpp"

namespace tmd::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

void lock_account(Session& session, int account) {
  session.exec(fmt::format("UPDATE accounts SET balance = balance WHERE id = {}", account));
}

// Gives whether it got the lock.
std::future<bool> await_account(Session& session, int account) {
  return std::async(std::launch::async, [&session, account] {
    try {
      lock_account(session, account);
      return true;
    } catch (const SqlError&) {
      return false;
    }
  });
}

struct Worker {
  explicit Worker(BankTest& test, const TransactionOptions& options = {})
      : teller(test.bank), tx(test.client.begin(options)) {
    teller.enlist(tx);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));  // the next one is younger
  }

  Session& on(bool postgres) { return postgres ? teller.orders : *teller.stock; }

  Teller teller;
  Transaction tx;
};

// Each holds the first account in one database, and wants it in the other.
struct Embrace {
  Embrace(Worker& survivor, Worker& victim, bool victim_waits_on_postgres) {
    lock_account(survivor.on(victim_waits_on_postgres), 1);
    lock_account(victim.on(!victim_waits_on_postgres), 1);
    survivors_wait = await_account(survivor.on(!victim_waits_on_postgres), 1);
    victims_wait = await_account(victim.on(victim_waits_on_postgres), 1);
  }

  std::future<bool> survivors_wait;
  std::future<bool> victims_wait;
};

std::string deadlocks_in(const Daemon& daemon) {
  return daemon.tmctl({"audit", "--action", "deadlock"}).out;
}

using Deadlock = OnEachSide<>;
TMD_ON_EACH_SIDE(Deadlock);

TEST_P(Deadlock, InOppositeOrdersCostsTheYoungerAndShowsTheCycle) {
  Worker older(*this);
  Worker younger(*this);
  Embrace embrace(older, younger, side.is_postgres);

  EXPECT_FALSE(embrace.victims_wait.get());
  const RolledBack error = failed_commit(younger.tx);
  EXPECT_TRUE(embrace.survivors_wait.get());
  older.tx.commit();

  EXPECT_TRUE(error.retryable());
  const auto cycle = AllOf(HasSubstr(side.branch(younger.tx.id()) + " waits for a row of "),
                           HasSubstr("accounts, held by " + side.branch(older.tx.id())),
                           HasSubstr(other.branch(older.tx.id()) + " waits for a row of "),
                           HasSubstr("accounts, held by " + other.branch(younger.tx.id())));
  EXPECT_THAT(error.what(), cycle);
  EXPECT_THAT(deadlocks_in(daemon), cycle);
  EXPECT_THAT(daemon.tmctl({"blockers"}).out, AllOf(cycle, HasSubstr(younger.tx.id() + ", ")));
}

TEST_P(Deadlock, OfTwoBranchesOfOneTransactionIsBroken) {
  const auto second = connect(side.address);
  Transaction tx = client.begin();
  tx.enlist(side.resource, borrow(side.session));
  tx.enlist(side.resource, borrow(*second));
  lock_account(side.session, 1);

  EXPECT_THROW(lock_account(*second, 1), SqlError);
  EXPECT_THAT(failed_commit(tx).what(),
              HasSubstr(fmt::format("held by {}.0.{}", tx.id(), side.resource)));
  EXPECT_EQ(condition_of(side.session), Condition::Idle);
  EXPECT_EQ(condition_of(*second), Condition::Idle);
}

TEST_P(Deadlock, IsFollowedThroughATransactionThatTmdDoesNotManage) {
  const auto outsider = connect(side.address);
  Worker older(*this);
  Worker younger(*this);
  outsider->exec("BEGIN");
  lock_account(*outsider, 2);
  lock_account(older.on(side.is_postgres), 1);
  lock_account(younger.on(other.is_postgres), 1);
  auto outsiders_wait = await_account(*outsider, 1);
  auto olders_wait = await_account(older.on(other.is_postgres), 1);

  EXPECT_THROW(lock_account(younger.on(side.is_postgres), 2), SqlError);
  EXPECT_THAT(failed_commit(younger.tx).what(),
              testing::ContainsRegex("held by connection [0-9]+ on \"" + side.resource));
  EXPECT_TRUE(olders_wait.get());
  older.tx.commit();
  EXPECT_TRUE(outsiders_wait.get());
}

TEST_P(Deadlock, IsFollowedThroughAPreparedBranch) {
  const auto joiners = connect(side.address);
  const auto foreigner = connect(side.address);  // so that the branch is not the only one prepared
  Worker older(*this);
  Worker younger(*this);
  Part part = client.join(younger.tx.token());
  part.enlist(side.resource, borrow(*joiners));
  lock_account(*joiners, 1);
  part.prepare();
  Part bystander = client.join(older.tx.token());
  bystander.enlist(side.resource, borrow(*foreigner));
  bystander.prepare();
  lock_account(older.on(other.is_postgres), 1);
  auto olders_wait = await_account(older.on(side.is_postgres), 1);

  EXPECT_THROW(lock_account(younger.on(other.is_postgres), 1), SqlError);
  EXPECT_TRUE(failed_commit(younger.tx).retryable());
  EXPECT_EQ(part.wait(), Outcome::RolledBack);
  EXPECT_TRUE(olders_wait.get());
  older.tx.commit();
  EXPECT_EQ(bystander.wait(), Outcome::Committed);
}

TEST_P(Deadlock, WithinOneServerIsLeftToIt) {
  if (!side.is_postgres) {
    discard_servers_afterwards();
    mysql.exec("SET GLOBAL innodb_deadlock_detect = OFF, GLOBAL innodb_lock_wait_timeout = 1");
  }
  Worker one(*this);
  Worker another(*this);
  lock_account(one.on(side.is_postgres), 1);
  lock_account(another.on(side.is_postgres), 2);
  auto ones_wait = await_account(one.on(side.is_postgres), 2);
  auto anothers_wait = await_account(another.on(side.is_postgres), 1);

  const bool one_got_it = ones_wait.get();
  EXPECT_FALSE(anothers_wait.get() && one_got_it);
  EXPECT_THAT(daemon.log(), Not(HasSubstr("deadlock")));
}

using Deadlocks = BankTest;

// MySQL undoes only the cancelled statement, and a lone writer commits without a grant.
TEST_F(Deadlocks, LetNoVictimCommitTheRestOfItsWork) {
  Worker older(*this);
  Worker younger(*this);
  lock_account(*older.teller.stock, 1);
  lock_account(younger.teller.orders, 1);
  Transaction lone = client.begin();
  lone.enlist("stock", borrow(*teller.stock));
  book(*teller.stock, lone.id(), {.account = 2});
  auto olders_wait = await_account(older.teller.orders, 1);
  auto youngers_wait = await_account(*younger.teller.stock, 2);

  EXPECT_THROW(lock_account(*teller.stock, 1), SqlError);
  EXPECT_TRUE(failed_commit(lone).retryable());
  EXPECT_TRUE(youngers_wait.get());
  younger.tx.commit();
  EXPECT_TRUE(olders_wait.get());
  expect_rolled_back(lone.id());
}

TEST_F(Deadlocks, SpareARerunThatIsOlderByItsFirstAttempt) {
  const std::string first_attempt = Worker(*this).tx.id();
  Worker newcomer(*this);
  Worker rerun(*this, {.rerun_of = first_attempt});
  Embrace embrace(rerun, newcomer, true);

  EXPECT_FALSE(embrace.victims_wait.get());
  newcomer.tx.rollback();
  EXPECT_TRUE(embrace.survivors_wait.get());
  rerun.tx.commit();
  EXPECT_THROW(client.begin({.rerun_of = "no id"}), UsageError);
}

TEST_F(Deadlocks, EndTheConnectionsOfAVictimThatDoesNotRollBack) {
  Worker older(*this);
  Worker younger(*this);
  Embrace embrace(older, younger, false);

  EXPECT_FALSE(embrace.victims_wait.get());
  EXPECT_TRUE(embrace.survivors_wait.get());
  older.tx.commit();
  EXPECT_TRUE(failed_commit(younger.tx).retryable());
}

TEST_F(Deadlocks, OfFiveCostOneRerun) {
  constexpr int kMembers = 5;
  std::barrier all_hold(kMembers);
  std::atomic<int> attempts = 0;
  const auto member = [&](int place) {
    std::optional<Teller> own;
    const auto lock_of = [&](int whose) {
      lock_account(whose % 2 == 0 ? own->orders : *own->stock, 1 + whose);
    };
    client.run([&, first = true](Transaction& tx) mutable {
      ++attempts;
      if (!own || condition_of(own->orders) != Condition::Idle ||
          condition_of(*own->stock) != Condition::Idle) {
        own.emplace(bank);
      }
      own->enlist(tx);
      lock_of(place);
      if (std::exchange(first, false)) all_hold.arrive_and_wait();
      lock_of((place + 1) % kMembers);
    });
  };
  std::vector<std::future<void>> members(kMembers);
  for (int place = 0; place < kMembers; ++place) {
    members[place] = std::async(std::launch::async, member, place);
  }
  for (auto& done : members) done.get();
  EXPECT_EQ(attempts, kMembers + 1);
}

// Queues are long enough for the daemon to look all the time.
TEST_F(Deadlocks, AreNeverSeenWhereLocksAreTakenInOneOrder) {
  Worker slow(*this);
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  const auto customer = [&](int number) {
    Teller own(bank);
    for (int turn = number; std::chrono::steady_clock::now() < end; ++turn) {
      Transaction tx = client.begin();
      own.enlist(tx);
      for (int lock = 0; lock < 4; ++lock) {
        if ((turn >> lock) % 2 == 1)
          lock_account(lock % 2 == 0 ? own.orders : *own.stock, 1 + lock);
      }
      tx.commit();
    }
  };
  std::vector<std::future<void>> customers(24);
  for (int number = 0; auto& each : customers) {
    each = std::async(std::launch::async, customer, number++);
  }
  for (auto& done : customers) done.get();
  EXPECT_THAT(daemon.log(), Not(HasSubstr("deadlock")));

  EXPECT_THROW(slow.teller.orders.exec("SELECT 1 / 0"), SqlError);
  EXPECT_FALSE(failed_commit(slow.tx).retryable());
}

TEST_F(Deadlocks, AreOnlyShownIfTheConfigSaysSo) {
  daemon.options.settings = "break_deadlocks = false";
  daemon.restart();
  Worker older(*this);
  Worker younger(*this);
  Embrace embrace(older, younger, true);

  EXPECT_TRUE(
      eventually_shows(daemon, {"blockers"}, "deadlock [^\n]* held by [^\n]*\nvictim +none"));
  EXPECT_EQ(embrace.victims_wait.wait_for(kShortWait), std::future_status::timeout);
  daemon.tmctl({"abort", younger.tx.id(), "--reason", "deadlock", "--yes"});
  EXPECT_TRUE(embrace.survivors_wait.get());
}

}  // namespace
}  // namespace tmd::test
