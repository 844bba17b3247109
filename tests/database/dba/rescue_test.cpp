// tmctl rescue, after a daemon has died at each point of a commit.
#include <mysql.h>

#include <sstream>

#include "adapters/mysql/sql.hpp"
#include "tests/database/dba/dba.hpp"
#include "tests/support/proxy.hpp"

namespace tmd::test {
namespace {

using Report = wire::RescueReport;

class Rescue : public Dba {
 protected:
  // The client dies too.
  std::string orphan(const Hook& hook, std::size_t prepared) {
    const auto app = strand(bank, hook, prepared);
    app->kill();
    EXPECT_TRUE(
        eventually([&] { return rescue({}).out.find("has connection") == std::string::npos; }));
    return app->transaction_id();
  }

  Report::Case verdict(std::vector<std::string> words = {}) const {
    words.emplace_back("--json");
    const Finished finished = rescue(words);
    const auto report = from_json<Report>(finished.out);
    EXPECT_EQ(report.transactions_size(), 1) << finished.out << finished.err;
    return report.transactions().empty() ? Report::Case() : report.transactions(0);
  }

  std::vector<wire::RescueRecord> trail() const {
    std::vector<wire::RescueRecord> records;
    std::istringstream lines(read_file(audit_file_));
    for (std::string line; std::getline(lines, line);) {
      records.push_back(from_json<wire::RescueRecord>(line));
    }
    return records;
  }

  const Hook half_committed_ = before("XA COMMIT", pause_self);
  const Hook all_prepared_ = after("XA PREPARE", pause_self);
  const Hook half_prepared_ = before("XA PREPARE", pause_self);
};

TEST_F(Rescue, CommitsWhatAWitnessProvesAndAuditsFirst) {
  const std::string id = orphan(half_committed_, 1);
  const Report::Case found = verdict();
  EXPECT_EQ(found.verdict(), Report::COMMIT);
  EXPECT_THAT(found.branches(1).sql(),
              testing::MatchesRegex("XA COMMIT '" + id + "~+','.1.stock~+',2147483647;?"));

  expect_failure(rescue({"--apply"}), 2, "--reason");
  expect_failure(rescue({"--apply", "--reason", "host lost"}, "n\n"), 1, "nothing was done");
  expect_failure(apply({"--abort", id, "--force"}), 1, "will not abort");
  const auto usable = std::exchange(audit_file_, home_ / "missing/audit");
  expect_failure(apply(), 1, "could not write the audit file");
  audit_file_ = usable;
  EXPECT_EQ(bank.prepared().size(), 1);

  EXPECT_EQ(rescue({"--apply", "--reason", "host lost"}, "y\n").status, 0);
  expect_committed(id);
  const std::vector<wire::RescueRecord> records = trail();
  ASSERT_EQ(records.size(), 4);
  EXPECT_THAT(records[1].result(), HasSubstr("refused"));
  EXPECT_THAT(records[2].actor(), HasSubstr("uid " + std::to_string(getuid())));
  EXPECT_EQ(records[2].reason(), "host lost");
  EXPECT_EQ(records[2].report().transactions(0).branches(1).state(), "prepared");
  EXPECT_EQ(records[3].report().transactions(0).branches(1).state(), "committed");
  EXPECT_THAT(apply().out, HasSubstr("Nothing is prepared"));

  daemon.start();  // the lost log turns up again
  EXPECT_TRUE(daemon.eventually_logs("older copy"));
}

TEST_F(Rescue, RollsBackALoneBranchOnceItsClientIsGone) {
  const auto app = strand(bank, half_prepared_, 1);
  EXPECT_THAT(verdict().reason(), HasSubstr("still connected"));
  expect_failure(apply({"--force"}), 3, "not complete");
  expect_failure(apply({"--abort", app->transaction_id(), "--force"}), 1, "still connected");
  app->kill();
  EXPECT_TRUE(eventually([&] { return verdict().verdict() == Report::ABORT; }));
  expect_failure(apply({"--commit", app->transaction_id(), "--force"}), 1, "will not commit");
  EXPECT_EQ(apply().status, 0);
  expect_rolled_back(app->transaction_id());
}

TEST_F(Rescue, SeesAClientOnPostgresAfterItHasPrepared) {
  const auto app = strand(bank, all_prepared_, 2);
  mysql.exec("KILL CONNECTION " + verdict().branches(1).connection());
  EXPECT_TRUE(eventually([&] { return verdict().branches(1).connection().empty(); }));
  EXPECT_THAT(verdict().reason(), HasSubstr("still connected"));
}

TEST_F(Rescue, ContradictsAPossibleAnswerOnlyByForce) {
  const std::string id = orphan(all_prepared_, 2);
  EXPECT_THAT(rescue({}).out,
              AllOf(ContainsRegex("verdict +abort"), HasSubstr("may have been told"),
                    HasSubstr("ROLLBACK PREPARED '" + id + ".0.orders';")));
  expect_failure(apply(), 3, "--force");
  EXPECT_EQ(bank.prepared().size(), 2);
  EXPECT_EQ(apply({"--force"}).status, 0);
  expect_rolled_back(id);
  EXPECT_THAT(trail().at(0).result(), HasSubstr("forced"));
}

TEST_F(Rescue, AnOperatorsCommitThatIsCutShortIsCompletedByTheNextRun) {
  const std::string id = orphan(all_prepared_, 2);
  Proxy proxy(bank.stock.port);
  proxy.before("XA COMMIT", Proxy::lose);
  expect_failure(apply({"--db", "orders=" + orders_url_, "--db",
                        "stock=" + bank.stock.via(proxy.port()).url(), "--commit", id, "--force"}),
                 3, "not complete");
  EXPECT_EQ(apply().status, 0);
  expect_committed(id);
}

TEST_F(Rescue, NeverAbortsWhileAWitnessCouldBeUnseen) {
  const std::string id = orphan(half_committed_, 1);
  const Port unused;
  const Address stranger = open_books(postgres, "stranger");
  for (const std::vector<std::string>& more : std::vector<std::vector<std::string>>{
           {},
           {"--all-named", "--db", "orders=" + bank.orders.via(unused.number()).url()},
           {"--all-named", "--db", "orders=" + stranger.url()}}) {
    std::vector<std::string> words{"--db", "stock=" + stock_url_, "--force"};
    words.insert(words.end(), more.begin(), more.end());
    const Finished finished = apply(words);
    EXPECT_EQ(finished.status, 3);
    EXPECT_THAT(finished.out, AllOf(HasSubstr("\ngap "), ContainsRegex("verdict +undecidable")));
  }
  EXPECT_EQ(apply({"--db", "stock=" + stock_url_, "--db", "orders=" + orders_url_}).status, 0);
  expect_committed(id);
}

TEST_F(Rescue, RefusesBesideTheLogsDaemonButNotBesideItsSuccessor) {
  ForkedTransfer app(bank, daemon.socket(), {half_committed_});
  ASSERT_TRUE(eventually([&] { return app.paused() && bank.prepared().size() == 1; }));
  expect_failure(apply({"--force"}), 1, "is alive");
  EXPECT_THAT(trail().at(0).result(), HasSubstr("refused"));

  daemon.kill();
  std::filesystem::remove_all(daemon.data_dir());
  daemon.start();
  const std::string id = app.transaction_id();
  expect_shows({"show", id + ".1.stock"},
               HasSubstr("tmctl rescue --config FILE --log " + id.substr(5, 13)));

  const std::string other = "tmd1-0000000000001-000000000-0-0-0.0.orders";
  connect(bank.orders)->exec("BEGIN; PREPARE TRANSACTION '" + other + "'");
  expect_failure(apply(), 2, "several logs");
  EXPECT_EQ(apply({"--log", id.substr(5, 13)}).status, 0);
  connect(bank.orders)->exec("ROLLBACK PREPARED '" + other + "'");
  expect_committed(id);
}

TEST_F(Rescue, ReportsABranchThatIsFinishedTheOtherWayMeanwhile) {
  const std::string id = orphan(all_prepared_, 2);
  const std::string commit_stock = verdict({"--commit", id}).branches(1).sql();
  Proxy proxy(bank.orders.port);
  proxy.before("ROLLBACK PREPARED", [&] {
    mysql.exec(commit_stock);
    return Proxy::Verdict::Forward;
  });
  expect_failure(apply({"--db", "orders=" + bank.orders.via(proxy.port()).url(), "--db",
                        "stock=" + stock_url_, "--all-named", "--force"}),
                 4, "mixed");
  skip_ending_check();
}

// MariaDB answers OK to a commit after the owner was reset, and keeps the branch out of sight.
TEST_F(Rescue, SeesABranchThatMariadbHides) {
  if (!mysql.is_mariadb()) GTEST_SKIP() << "MySQL detaches a branch when it prepares";
  const std::string id = orphan(half_prepared_, 1);
  const std::string xid = tmd::mysql::xid(*xa::BranchId::parse(id + ".1.stock"));
  MysqlSession owner(bank.stock);
  for (const std::string& sql :
       {"XA START " + xid, "INSERT INTO tmd_witness VALUES ('" + id + ".1.stock')", "XA END " + xid,
        "XA PREPARE " + xid}) {
    owner.exec(sql);
  }
  ASSERT_EQ(mysql_reset_connection(owner.get()), 0);
  mysql.exec("XA COMMIT " + xid);
  EXPECT_THAT(verdict().reason(), HasSubstr("Restart that server"));
  mysql.restart();
  EXPECT_EQ(apply({"--force"}).status, 0);
  expect_rolled_back(id);
}

}  // namespace
}  // namespace tmd::test
