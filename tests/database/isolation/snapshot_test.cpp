// Snapshots across databases, and what their gate may and may not do to commits.
#include <fmt/format.h>

#include <cstdlib>
#include <future>

#include <tmd/mysql.hpp>
#include <tmd/postgres.hpp>

#include "tests/database/isolation/load.hpp"
#include "tests/database/tmctl/tmctl.hpp"
#include "tests/fixtures/sides.hpp"
#include "tests/support/authority.hpp"

namespace tmd::test {
namespace {

using testing::HasSubstr;

// A busy machine may miss the gate's limit, and says so.
Transaction snapshot_of(const Client& client, Teller& reader) {
  std::optional<Transaction> snapshot;
  std::string refusal;
  const auto taken = [&] {
    try {
      snapshot = client.snapshot([&](Transaction& tx) { reader.enlist(tx); });
    } catch (const RolledBack& error) {
      if (!error.retryable()) throw;
      refusal = error.what();
    }
    return snapshot.has_value();
  };
  if (!eventually(taken)) throw std::runtime_error(refusal);
  return std::move(*snapshot);
}

class Snapshot : public Tmctl {
 protected:
  Snapshot() { daemon.options.settings = kLongGate; }

  std::int64_t money() { return money_in(reader_.orders, *reader_.stock); }

  Teller reader_{bank};
};

// TMD_TEST_SNAPSHOTS makes it a soak.
TEST_F(Snapshot, AddsUpOnEveryPathAndThroughRestarts) {
  const char* wanted = std::getenv("TMD_TEST_SNAPSHOTS");  // NOLINT(concurrency-mt-unsafe)
  const int snapshots = wanted ? std::stoi(wanted) : 60;
  const int between_restarts = std::min(snapshots / 4, 250);
  const auto configure = [this](bool overlap) {
    daemon.options = with_all_routes(bank.orders, bank.stock, overlap);
    daemon.options.settings += kLongGate;
  };
  configure(true);
  daemon.restart();
  const Load load(bank, client);
  ASSERT_TRUE(load.commits(20));

  const bool varies_without_the_gate = eventually([&] {
    Transaction tx = client.begin({.isolation = Isolation::RepeatableRead, .read_only = true});
    reader_.enlist(tx);
    return money() != kAllMoney;
  });
  EXPECT_TRUE(varies_without_the_gate);

  std::future<void> restart;
  std::set<std::int64_t> states;
  for (int taken = 0; taken < snapshots; ++taken) {
    if (taken % between_restarts == between_restarts / 2) {
      if (restart.valid()) restart.get();
      configure(taken / between_restarts % 2 == 1);
      restart = std::async(std::launch::async, [this] { daemon.restart(); });
    }
    Transaction snapshot = snapshot_of(client, reader_);
    ASSERT_EQ(money(), kAllMoney) << "in snapshot " << taken;
    states.insert(reader_.orders.number("SELECT SUM(balance) FROM accounts"));
    snapshot.commit();
  }
  EXPECT_GT(std::ssize(states), snapshots / 4);
}

TEST_F(Snapshot, KeepsItsViewFromBeforeItsFirstReadAndWritesNothing) {
  PostgresSession orders(bank.orders);
  MysqlSession stock(bank.stock);
  Transaction snapshot = client.snapshot({{"orders", orders.get()}, {"stock", stock.get()}});
  teller.transfer(client);

  for (Session* session : std::initializer_list<Session*>{&orders, &stock}) {
    EXPECT_EQ(session->number("SELECT COUNT(*) FROM ledger"), 0);
    EXPECT_THROW(session->exec("DELETE FROM ledger"), SqlError);
  }
  EXPECT_THROW(snapshot.enlist("orders", borrow(teller.orders)), UsageError);
  EXPECT_THROW(snapshot.token(), UsageError);
  snapshot.rollback();
  EXPECT_EQ(condition_of(orders), Condition::Idle);
  EXPECT_EQ(condition_of(stock), Condition::Idle);
}

TEST_F(Snapshot, SaysAtItsEndIfTheApplicationHadEndedIt) {
  for (Session* session : std::initializer_list<Session*>{&reader_.orders, reader_.stock.get()}) {
    Transaction snapshot = snapshot_of(client, reader_);
    session->exec("ROLLBACK");
    EXPECT_THAT(failed_commit(snapshot).what(), HasSubstr("had already ended"));
    EXPECT_EQ(condition_of(*session), Condition::Idle);
  }
}

TEST_F(Snapshot, LeavesAConnectionsOwnTransactionAlone) {
  reader_.stock->exec("BEGIN");
  book(*reader_.stock, "own", {});
  EXPECT_THROW(reader_.stock->exec("SELECT nothing"), SqlError);  // the driver forgets its state
  EXPECT_THROW(snapshot_of(client, reader_), UsageError);
  reader_.stock->exec("ROLLBACK");
  EXPECT_FALSE(in_ledger(bank.stock, "own"));
}

TEST_F(Snapshot, DoesNotWaitForAClientThatHasYetToFinish) {
  Transaction tx = client.begin();
  teller.stage(tx);
  tx.commit(Until::Durable);
  const Transaction snapshot = snapshot_of(client, reader_);
  EXPECT_EQ(reader_.stock->number("SELECT COUNT(*) FROM ledger"), 1);
  EXPECT_EQ(money(), kAllMoney);
}

TEST_F(Snapshot, ThatStallsHoldsUpNoCommitAndDoesNotCount) {
  daemon.options.settings = "";
  daemon.restart();
  const auto stall = [&](Transaction& tx) {
    tx.enlist("orders", borrow(reader_.orders));
    teller.transfer(client);
    tx.enlist("stock", borrow(*reader_.stock));
  };
  const auto error = thrown<RolledBack>([&] { client.snapshot(stall); });
  EXPECT_THAT(error.what(), HasSubstr("longer than the 250 ms that commits may wait"));
  EXPECT_TRUE(error.retryable());
}

TEST_F(Snapshot, WhoseReaderDiesOpensTheGate) {
  const Process reader(
      [&] { Client(daemon.socket()).snapshot([](Transaction&) { kill_self(); }); });
  EXPECT_EQ(reader.wait(), kSignalled + SIGKILL);
  expect_committed(teller.transfer(client).id);
}

TEST_F(Snapshot, DoesNotCountIfTheDaemonRestartsInItsMiddle) {
  const auto interrupted = [&](Transaction& tx) {
    reader_.enlist(tx);
    daemon.restart();
  };
  EXPECT_TRUE(thrown<RolledBack>([&] { client.snapshot(interrupted); }).retryable());
}

TEST_F(Snapshot, FailsWithTheReasonWhileACommitIsStuck) {
  Transaction tx = client.begin({.patience = kShortWait});
  teller.stage(tx, {}, {before("XA COMMIT", [&] { mysql.kill(); })});
  ASSERT_THAT(tx.commit().pending, testing::ElementsAre("stock"));

  const auto error = thrown<RolledBack>([&] {
    client.snapshot([&](Transaction& own) { own.enlist("orders", borrow(teller.orders)); });
  });
  EXPECT_THAT(error.what(), HasSubstr(tx.id() + " may be committed on only some databases; on "
                                                "\"stock\", tmd cannot reach"));
}

TEST_F(Snapshot, NeedsItsRole) {
  Authority authority;
  const Port port;
  const TlsOptions own = authority.issue("tmd");
  daemon.options.settings += fmt::format(
      "\n[tcp]\nlisten = '127.0.0.1:{}'\ncertificate = '{}'\nkey = '{}'\nclient_ca = '{}'\n"
      "snapshots = ['reports']",
      port.number(), own.certificate, own.key, own.ca);
  daemon.restart();
  const auto as = [&](const std::string& name) {
    return Client(fmt::format("tls://127.0.0.1:{}", port.number()), {.tls = authority.issue(name)});
  };
  snapshot_of(as("reports"), reader_).commit();
  EXPECT_THAT(thrown<RolledBack>([&] { snapshot_of(as("shop"), reader_); }).what(),
              HasSubstr("does not have the snapshot role"));
}

TEST_F(Snapshot, RunsAScriptAndPrintsItsRows) {
  teller.transfer(client);
  const Finished read = run_script(
      "\\on orders\nSELECT SUM(amount) AS taken FROM ledger;\n"
      "\\on stock\nSELECT SUM(amount) AS given FROM ledger;\n",
      {"--snapshot"});
  EXPECT_THAT(read.out, testing::ContainsRegex("taken\n +-10\n.*given\n +10\nread in snapshot"))
      << read.err;
  expect_failure(run_script(kTransfer, {"--snapshot"}), 1, "read-only");
}

}  // namespace
}  // namespace tmd::test
