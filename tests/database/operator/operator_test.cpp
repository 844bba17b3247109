// tmctl commit, abort, forget, accept, drain and recover, and what they leave in the audit trail.
#include <fmt/format.h>

#include "adapters/mysql/sql.hpp"
#include "journal/sqlite_log.hpp"
#include "tests/database/tmctl/tmctl.hpp"
#include "xa/tmd.pb.h"

namespace tmd::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class Operator : public Tmctl {
 protected:
  Finished command(std::vector<std::string> words, const std::string& answer = "y\n") const {
    words.insert(words.end(), {"--reason", "ticket 7"});
    return daemon.tmctl(words, answer);
  }

  wire::Listing listing() const {
    return from_json<wire::Listing>(daemon.tmctl({"--json", "list"}).out);
  }

  bool eventually_shows(const std::vector<std::string>& words, const std::string& text) const {
    return eventually([&] { return daemon.tmctl(words).out.find(text) != std::string::npos; });
  }

  // "action result", oldest first. Stops the daemon.
  std::vector<std::string> trail(const std::string& subject) {
    daemon.stop();
    std::vector<std::string> lines;
    for (const auto& [entry, hash] :
         journal::SqliteLog(daemon.data_dir()).audit_page(0, 1000).links) {
      if (!entry.subject.starts_with(subject)) continue;
      if (entry.actor != xa::kDaemonActor) {
        EXPECT_THAT(entry.actor, HasSubstr("uid " + std::to_string(getuid())));
        EXPECT_EQ(entry.reason, "ticket 7");
      }
      lines.push_back(entry.action + ' ' + entry.result.substr(0, entry.result.find(':')));
    }
    return lines;
  }

  // A transfer whose client and daemon both die, at the given point of the commit.
  std::string crash_at(Hook hook) {
    hook.action = pause_self;
    ForkedTransfer app(bank, daemon.socket(), {hook});
    EXPECT_TRUE(eventually([&] { return app.paused(); }));
    daemon.kill();
    app.kill();
    return app.transaction_id();
  }

  void start_with_stock_at(const Address& address) {
    daemon.stop();
    daemon.options.resources[1].url = address.url();
    daemon.start();
  }

  Address stock_out_of_reach() const { return bank.stock.as("nobody", "wrong"); }
};

TEST_F(Operator, NothingHappensWithoutAReasonAndAYes) {
  Transaction tx = client.begin();
  teller.stage(tx);
  expect_failure(daemon.tmctl({"abort", tx.id(), "--yes"}), 2, "--reason");
  expect_failure(daemon.tmctl({"abort", tx.id(), "--yes", "--reason", " "}), 2, "--reason");
  expect_failure(command({"abort", tx.id()}, ""), 1, "--yes");

  const Finished declined = command({"abort", tx.id()}, "n\n");
  expect_failure(declined, 1, "nothing was done");
  EXPECT_THAT(declined.err, AllOf(HasSubstr(tx.id() + ".1.stock"), HasSubstr("is rolled back")));
  expect_committed(tx.commit().id);
}

TEST_F(Operator, AbortEndsAnOpenTransactionAndCommitCannot) {
  Transaction tx = client.begin();
  teller.stage(tx);
  expect_failure(command({"commit", tx.id(), "--force"}), 1, "only its client");
  EXPECT_EQ(command({"abort", tx.id()}).status, 0);
  EXPECT_FALSE(is_locked(bank.orders) || is_locked(bank.stock));
  EXPECT_THROW(tx.commit(), RolledBack);
  expect_rolled_back(tx.id());
  EXPECT_THAT(trail(tx.id()),
              ElementsAre("commit refused", "abort accepted", "resolve done", "resolve done"));
}

TEST_F(Operator, AForcedAbortIsComparedWithTheTrueOutcome) {
  const std::string id = crash_at(before("COMMIT PREPARED", {}));
  const std::string xid = tmd::mysql::xid(*xa::BranchId::parse(id + ".1.stock"));
  ASSERT_TRUE(
      eventually([&] { return mysql.exec("SELECT IS_USED_LOCK('" + id + ".1')")[0][0].empty(); }));
  mysql.restart();  // so that the branch is surely free of its connection
  mysql.exec("XA COMMIT " + xid);
  start_with_stock_at(stock_out_of_reach());
  ASSERT_TRUE(eventually_shows({"show", id}, "it is prepared"));
  EXPECT_EQ(daemon.tmctl({"show", xid}).out, daemon.tmctl({"show", id}).out);

  expect_failure(command({"abort", id + ".0.orders"}), 1, "--force");
  EXPECT_TRUE(is_locked(bank.orders));
  EXPECT_EQ(command({"abort", id + ".0.orders", "--force"}).status, 3);
  EXPECT_TRUE(eventually([&] { return !is_locked(bank.orders); }));

  start_with_stock_at(bank.stock);
  EXPECT_TRUE(eventually_shows({"show", id}, "an operator had it rolled back"));
  EXPECT_EQ(daemon.tmctl({"recover"}).status, 4);

  book(teller.orders, id, {.amount = -10});  // the repair
  EXPECT_EQ(command({"forget", id}).status, 0);
  EXPECT_THAT(listing().transactions(), IsEmpty());
  EXPECT_EQ(client.outcome(id), Outcome::Mixed);
  EXPECT_THAT(trail(id), ElementsAre("abort refused", "abort forced", "resolve done",
                                     "damage found", "forget accepted"));
}

TEST_F(Operator, ADatabaseThatIsGoneForGoodCanBeGivenUp) {
  const std::string id = crash_at(before("COMMIT PREPARED", {}));
  start_with_stock_at(stock_out_of_reach());
  expect_failure(daemon.tmctl({"recover"}), 1, "not complete");
  expect_failure(command({"forget", id, "--force"}), 1, "not decided");
  EXPECT_EQ(command({"commit", id, "--force"}).status, 0);
  EXPECT_TRUE(in_ledger(bank.orders, id));

  expect_failure(command({"forget", id}), 1, "--force");
  EXPECT_EQ(command({"forget", id, "--force"}).status, 0);
  EXPECT_THAT(listing().transactions(), IsEmpty());

  // Should it come back after all, its branch still gets the outcome.
  start_with_stock_at(bank.stock);
  expect_committed(id);
  EXPECT_EQ(daemon.tmctl({"recover"}).status, 0);
}

TEST_F(Operator, ForeignBranchesWithAnyBytesAreResolvedOneByOne) {
  const std::string longest = fmt::format("X'{0}',X'{0}',9", std::string(128, 'f'));
  for (const std::string& xid : {std::string("X'6100',X'27',5"), std::string("X'61',X'0027',5"),
                                 std::string("'it''s',X'ff1b5b324a',1"), longest}) {
    MysqlSession other(bank.stock);
    other.exec("XA START " + xid);
    other.exec("INSERT INTO ledger VALUES (UUID(), 0)");
    other.exec("XA END " + xid);
    other.exec("XA PREPARE " + xid);
  }
  for (const char* gid : {"'42_Z3RyaWQ=_YnE='", "E'it\\'s \\x1b[2J\\\\'", "'ünï'", "''"}) {
    teller.orders.exec(std::string("BEGIN; PREPARE TRANSACTION ") + gid);
  }
  ASSERT_TRUE(eventually([&] { return listing().unclaimed_size() == 8; }));
  EXPECT_THAT(daemon.tmctl({"list"}).out,
              AllOf(HasSubstr("X'6100',X'27',5"), Not(HasSubstr("\x1b"))));
  expect_failure(command({"abort", "X'6100',X'27',5"}), 1, "--force");
  expect_failure(command({"abort", "'x'; DROP TABLE ledger", "--force"}), 1, "no transaction");

  for (int left = 8; left > 0; --left) {
    const std::string name = listing().unclaimed(0).name();
    const Finished finished = command({"abort", name, "--force"});
    ASSERT_EQ(finished.status, 0) << finished.err;
    EXPECT_THAT(postgres.prepared().size() + mysql.prepared().size(), left - 1);
    ASSERT_TRUE(eventually([&] { return listing().unclaimed_size() == left - 1; }));
    EXPECT_THAT(daemon.tmctl({"list"}).out, Not(HasSubstr(name + ' ')));
  }
  EXPECT_THAT(trail("X'6100'"), ElementsAre("abort refused", "abort forced", "abort done"));
}

TEST_F(Operator, DrainWaitsForOpenTransactionsAndOutlastsARestart) {
  Teller early(bank);
  early.transfer(client);  // so that the client has nothing left to ask about the resource
  Transaction open = client.begin();
  teller.stage(open);
  expect_failure(command({"drain", "stock", "--wait", "0"}), 1, "not idle");

  const auto refused = testing::ThrowsMessage<RolledBack>(HasSubstr("drained"));
  EXPECT_THAT([&] { early.transfer(client, {.account = 2}); }, refused);
  open.commit();
  EXPECT_EQ(command({"drain", "stock"}).status, 0);

  daemon.restart();
  EXPECT_THAT([&] { early.transfer(client); }, refused);
  EXPECT_THAT(daemon.tmctl({"status"}).out, HasSubstr("drained"));
  EXPECT_EQ(command({"drain", "stock", "--undo"}).status, 0);
  expect_committed(early.transfer(client).id);
  expect_failure(command({"drain", "nowhere"}), 1, "no such resource");
}

TEST_F(Operator, AReplacedDatabaseServesOnceItIsAccepted) {
  teller.transfer(client);
  expect_failure(command({"accept", "stock"}), 1, "does not take it for a different");
  ASSERT_TRUE(
      eventually([&] { return teller.stock->number("SELECT count(*) FROM tmd_witness") == 0; }));
  daemon.stop();
  teller.stock->exec("DROP TABLE tmd_witness, tmd_identity");
  daemon.start();
  EXPECT_THAT([&] { teller.transfer(client); },
              testing::ThrowsMessage<RolledBack>(HasSubstr("different database")));

  EXPECT_EQ(command({"accept", "stock"}).status, 0);
  expect_committed(teller.transfer(client).id);
  EXPECT_THAT(trail("stock"), ElementsAre("accept refused", "accept accepted"));
}

TEST_F(Operator, AnOldLogPresumesNothingEvenAfterItIsAccepted) {
  namespace fs = std::filesystem;
  teller.transfer(client);
  daemon.stop();
  const TempDir old;
  fs::copy(daemon.data_dir(), old / "data");
  daemon.start();
  const std::string id = crash_at(before("COMMIT PREPARED", {}));
  teller.orders.exec("COMMIT PREPARED '" + id + ".0.orders'");
  fs::remove_all(daemon.data_dir());
  fs::copy(old / "data", daemon.data_dir());
  daemon.start();

  ASSERT_TRUE(eventually_shows({"status"}, "older copy"));
  expect_failure(command({"abort", id, "--force"}), 1, "accept the log first");
  EXPECT_EQ(command({"accept", "--log"}).status, 0);
  EXPECT_TRUE(in_ledger(bank.stock, teller.transfer(client, {.account = 2}).id));

  ASSERT_TRUE(eventually_shows({"list"}, "its branch on \"orders\" is committed"));
  expect_failure(command({"abort", id}), 1, "--force");
  const Finished by_branch = command({"abort", id + ".1.stock", "--force"}, "n\n");
  EXPECT_THAT(by_branch.err, HasSubstr("The outcome will be mixed"));
  EXPECT_EQ(command({"commit", id + ".1.stock"}).status, 0);
  expect_committed(id);
  EXPECT_EQ(client.outcome(id), Outcome::Committed);
  expect_failure(command({"accept", "--log"}), 1, "no doubts");
}

}  // namespace
}  // namespace tmd::test
