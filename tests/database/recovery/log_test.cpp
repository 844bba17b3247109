// The daemon's log: one that is not the right one, and one whose disk fails.
#include <future>

#include "tests/database/recovery/linked_bank.hpp"
#include "tests/fixtures/traffic.hpp"

namespace tmd::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class WrongLog : public LinkedBank {
 protected:
  // As a file system snapshot would.
  void copy_log_to(const Daemon& heir) {
    daemon.pause();
    fs::copy(daemon.data_dir(), heir.data_dir());
    daemon.resume();
  }

  // Runs the second daemon while the first is down with a commit pending. Returns that commit's id.
  std::string expect_no_abort(const std::string& reason) {
    std::string id = commit_except_on(orders);
    daemon.kill();
    second.start();
    EXPECT_TRUE(eventually_shows(second, {"list"}, orders.branch(id) + " .*" + reason));
    EXPECT_EQ(Client(second.socket()).outcome(id), Outcome::Unknown);
    EXPECT_EQ(second.stop(), 0);
    EXPECT_THAT(bank.prepared(), ElementsAre(orders.branch(id)));
    return id;
  }

  void expect_true_log_to_commit(const std::string& id) {
    orders_link.heal();
    daemon.start();
    expect_committed(id);
  }

  Daemon second{bank.daemon_options()};
};

TEST_F(WrongLog, ThatIsEmptyPresumesNoAbort) {
  expect_true_log_to_commit(expect_no_abort("another tmd log"));
}

TEST_F(WrongLog, CopiedBeforeTheLastStartPresumesNoAbort) {
  teller.transfer(client);
  copy_log_to(second);
  daemon.restart();
  expect_true_log_to_commit(expect_no_abort("(older copy|later incarnation)"));
  EXPECT_THAT(second.log(), HasSubstr("older copy"));
}

// A database that cannot tell this copy from the true log takes its stamp, and then trusts no
// other.
TEST_F(WrongLog, CopiedSinceTheLastStartPresumesNoAbort) {
  teller.transfer(client);
  copy_log_to(second);
  const std::string id = expect_no_abort("(older copy|no decision)");
  orders.session.exec("COMMIT PREPARED '" + orders.branch(id) + "'");
  expect_committed(id);
}

TEST_F(WrongLog, CopiedFromADaemonThatStillRunsIsRefused) {
  teller.transfer(client);
  ForkedTransfer child(bank, daemon.socket(), {after("XA PREPARE", pause_self)});
  ASSERT_TRUE(eventually([&] { return child.paused(); }));
  copy_log_to(second);
  second.start();
  EXPECT_TRUE(
      eventually_shows(second, {"list"}, orders.branch(child.transaction_id()) + " .*copy"));
  EXPECT_THAT(thrown<RolledBack>([&] { teller.transfer(Client(second.socket())); }).what(),
              HasSubstr("copy"));
  EXPECT_EQ(bank.prepared().size(), 2);
  child.resume();
  EXPECT_EQ(child.answer(), Outcome::Committed);
  expect_committed(child.transaction_id());
}

using TwoLogs = BankTest;

TEST_F(TwoLogs, ShareTheDatabasesWithoutTouchingEachOthersBranches) {
  daemon.options.settings = "scan_interval_ms = 10";
  daemon.restart();
  teller.transfer(client);
  Daemon second(daemon.options);
  second.start();
  Traffic ours(bank, client, {.threads = 4});
  Traffic theirs(bank, Client(second.socket()), {.threads = 4, .first_account = 51});
  for (int restarts = 0; restarts < 3; ++restarts) {
    ASSERT_TRUE(ours.commits(50) && theirs.commits(50));
    second.restart();
  }
  ours.stop();
  theirs.stop();
  expect_settled();
  EXPECT_EQ(ours.count(Outcome::Committed), ours.total());
  theirs.expect_truthful();
}

// See tests/disk_faults.
class FaultyDisk : public LinkedBank {
 protected:
  FaultyDisk() {
    daemon.options.environment = {{"LD_PRELOAD", built_program("disk_faults.so")},
                                  {"DISK_FAULTS", faults.path()}};
  }

  void SetUp() override {
    LinkedBank::SetUp();
    teller.transfer(client);
    // Once the witnesses are gone, the daemon has nothing more to write.
    ASSERT_TRUE(eventually([&] { return orders.session.exec("TABLE tmd_witness").empty(); }));
  }

  // The other transfers of these tests use other accounts.
  void expect_one_phase_commits_to_work() {
    const auto session = connect(bank.orders);
    Transaction alone = client.begin();
    alone.enlist("orders", borrow(*session));
    session->exec("CREATE TABLE made_alone ()");
    alone.commit();
    EXPECT_NO_THROW(session->exec("TABLE made_alone"));
  }

  TempDir faults;
};

using SlowLog = OnEachPath<FaultyDisk>;
TMD_ON_EACH_PATH(SlowLog);

TEST_P(SlowLog, HoldsUpOnlyTheCommitsThatNeedIt) {
  write_file(faults / "slow-sync", "");
  Transaction tx = client.begin({.patience = kPatience});
  teller.stage(tx, {.account = 2});
  auto receipt = std::async(std::launch::async, [&] { return tx.commit(); });
  EXPECT_TRUE(eventually([&] { return fs::exists(faults / "waiting"); }));

  expect_one_phase_commits_to_work();
  EXPECT_TRUE(eventually_shows(daemon, {"show", tx.id()}, "in progress"));
  Teller idler(bank);
  Transaction overdue = client.begin({.timeout = kShortWait});
  idler.stage(overdue);
  expect_unlocked();
  EXPECT_FALSE(in_ledger(bank.orders, tx.id()) || in_ledger(bank.stock, tx.id()));

  fs::remove(faults / "slow-sync");
  expect_committed(receipt.get().id);
}

struct Fault {
  std::string name;
  std::string flag;
  std::string message;
  Path path;
};

void PrintTo(const Fault& fault, std::ostream* out) { *out << fault.name; }

class FailingLog : public FaultyDisk, public testing::WithParamInterface<Fault> {
 protected:
  FailingLog() { choose_path(daemon, GetParam().path); }

  // Breaks the disk, and returns the error of the first commit to meet it.
  Error commit_on_broken_disk() {
    Transaction tx = client.begin({.patience = kShortWait});
    teller.stage(tx);
    write_file(faults / GetParam().flag, "");
    try {
      tx.commit();
    } catch (const RolledBack& error) {
      said_rolled_back_ = true;
      return error;
    } catch (const OutcomeUnknown& error) {
      return error;
    }
    throw std::logic_error("a commit succeeded without the log");
  }

  void mend() { fs::remove(faults / GetParam().flag); }

  void expect_one_true_outcome(const std::string& id) {
    expect_settled();
    const bool committed = in_ledger(bank.orders, id);
    EXPECT_FALSE(committed && said_rolled_back_);
    EXPECT_TRUE(
        eventually_answers(client, id, committed ? Outcome::Committed : Outcome::RolledBack));
  }

 private:
  bool said_rolled_back_ = false;
};

TEST_P(FailingLog, GivesNoFalseAnswerAndServesAgainOnceMended) {
  const Error first = commit_on_broken_disk();
  EXPECT_THAT(first.what(), HasSubstr(GetParam().message));
  EXPECT_TRUE(daemon.eventually_logs(GetParam().message));
  EXPECT_TRUE(eventually_shows(daemon, {"status"}, GetParam().message));
  EXPECT_FALSE(in_ledger(bank.orders, first.id()) || in_ledger(bank.stock, first.id()));

  const auto later = thrown<RolledBack>([&] { Teller(bank).transfer(client, {.account = 2}); });
  EXPECT_THAT(later.what(), HasSubstr("cannot write its log"));
  EXPECT_FALSE(is_locked(bank.orders, 2) || is_locked(bank.stock, 2));
  expect_one_phase_commits_to_work();

  mend();
  EXPECT_TRUE(daemon.eventually_logs("can be written again"));
  expect_one_true_outcome(first.id());
  expect_rolled_back(later.id());
  expect_committed(Teller(bank).transfer(client).id);
}

TEST_P(FailingLog, KeepsTheDaemonFromStartingAndSplitsNothing) {
  const Error first = commit_on_broken_disk();
  daemon.kill();
  EXPECT_THAT(thrown<std::runtime_error>([&] { daemon.start(); }).what(), HasSubstr("ERROR"));
  mend();
  daemon.start();
  expect_one_true_outcome(first.id());
}

INSTANTIATE_TEST_SUITE_P(
    , FailingLog,
    testing::Values(Fault{"FullDiskClassic", "full", "disk is full", Path::Classic},
                    Fault{"FullDiskOverlapped", "full", "disk is full", Path::Overlapped},
                    Fault{"FailedSyncClassic", "bad-sync", "Input/output error", Path::Classic},
                    Fault{"FailedSyncOverlapped", "bad-sync", "Input/output error",
                          Path::Overlapped}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace tmd::test
