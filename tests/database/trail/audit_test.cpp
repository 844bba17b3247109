// tmctl audit, backup and restore, with a real daemon.
#include <atomic>
#include <future>

#include "admin-cli/tmctl.pb.h"
#include "journal/log_file.hpp"
#include "journal/sqlite_log.hpp"
#include "tests/database/tmctl/tmctl.hpp"

namespace tmd::test {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using Arguments = std::vector<std::string>;

class Audit : public Tmctl {
 protected:
  std::string tmctl(const Arguments& arguments) {
    const Finished finished = daemon.tmctl(arguments);
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished.out;
  }

  // The field of each entry that "tmctl audit" gives with these options.
  template <class Field>
  auto listed(Arguments options, Field field) {
    options.insert(options.begin(), {"audit", "--json"});
    const auto listing = from_json<wire::AuditListing>(tmctl(options));
    std::vector<std::decay_t<decltype(field(listing.entries(0)))>> values;
    for (const auto& entry : listing.entries()) values.push_back(field(entry));
    return values;
  }

  std::vector<std::uint64_t> sequences(const Arguments& options) {
    return listed(options, [](const auto& entry) { return entry.sequence(); });
  }

  // Entry N is at N seconds.
  void fill_trail(std::uint64_t length) {
    daemon.stop();
    xa::LogBatch batch;
    for (std::uint64_t n = 1; n <= length; ++n) {
      batch.audit.push_back({n, xa::Time(std::chrono::seconds(n)), n == 7 ? "ops (uid 7)" : "tmd",
                             n % 1000 == 0 ? "damage" : "resolve", "t" + std::to_string(n) + ".0",
                             "not UTF-8: \xff", "done"});
    }
    journal::SqliteLog(daemon.data_dir()).write(batch);
    daemon.start();
  }

  const std::string data_dir_ = daemon.data_dir();
  const std::string backup_ = home_ / "backup.db";
};

TEST_F(Audit, ShowsWhatAnOperatorDidAsText) {
  EXPECT_EQ(tmctl({"audit"}), "No audit entries.\n");
  EXPECT_EQ(tmctl({"audit", "--json"}), "{\"entries\":[]}\n");
  EXPECT_EQ(tmctl({"audit", "--verify"}), "The audit trail is empty.\n");

  const std::string reason = "=1+1 \"\x1b[2J\n]";
  tmctl({"drain", "orders", "--yes", "--reason", reason});
  EXPECT_THAT(tmctl({"audit", "--since", "1h"}),
              ContainsRegex("\n1 .* UTC .*pid .* drain +orders +=1.1 \".x1b.2J.x0a. +accepted"));
  EXPECT_THAT(tmctl({"audit", "--csv"}), HasSubstr(R"(,"orders","'=1+1 ""\x1b[2J\x0a]",)"));
  EXPECT_THAT(listed({}, [](const auto& entry) { return entry.reason(); }), ElementsAre(reason));
}

TEST_F(Audit, FiltersALongTrailThroughTheDaemonAndWithoutIt) {
  fill_trail(3000);
  EXPECT_EQ(sequences({}).size(), 3000U);
  EXPECT_THAT(sequences({"--action", "damage"}), ElementsAre(1000, 2000, 3000));
  EXPECT_THAT(sequences({"--actor", "ops"}), ElementsAre(7));
  EXPECT_THAT(sequences({"--subject", "t2999"}), ElementsAre(2999));
  EXPECT_THAT(sequences({"--since", "1970-01-01 00:01", "--until", "1970-01-01 00:01:02"}),
              ElementsAre(60, 61));

  const std::string csv = tmctl({"audit", "--csv"});
  EXPECT_EQ(std::ranges::count(csv, '\n'), 3001);
  EXPECT_TRUE(tmctl({"audit", "--csv", "--config", daemon.config_file()}) == csv);
  daemon.kill();
  EXPECT_TRUE(tmctl({"audit", "--csv", "--data-dir", data_dir_}) == csv);
  expect_failure(daemon.tmctl({"audit"}), 5, daemon.socket());
}

TEST_F(Audit, VerifiesTheTrailAndAnEarlierHead) {
  fill_trail(1500);
  const std::string head =
      from_json<wire::AuditHead>(tmctl({"audit", "--verify", "--json"})).hash();
  tmctl({"drain", "orders", "--yes", "--reason", "upgrade"});
  EXPECT_THAT(tmctl({"audit", "--verify", "--head", head}), ContainsRegex("entries +1501\n"));
  expect_failure(daemon.tmctl({"audit", "--verify", "--head", std::string(64, '0')}), 1,
                 "does not include that head");

  daemon.stop();
  journal::Sqlite(daemon.data_dir() / journal::kLogFileName, journal::Sqlite::Mode::Existing)
      .run("UPDATE audit SET actor = 'nobody' WHERE sequence = 1200");
  daemon.start();
  expect_failure(daemon.tmctl({"audit", "--verify"}), 1, "audit entry 1200 was altered");
}

TEST_F(Audit, RefusesBadUsage) {
  for (const auto& [arguments, complaint] : std::map<Arguments, std::string>{
           {{"audit", "--since", "noon"}, "is not a time"},
           {{"audit", "--verify", "--head", ""}, "64 hexadecimal digits"},
           {{"audit", "--verify", "--actor", "x"}, "excludes"},
           {{"backup", backup_}, "--data-dir or --config"},
           {{"restore", backup_, "--data-dir", data_dir_}, "--reason"},
           {{"restore", backup_, "--data-dir", data_dir_, "--reason", " "}, "--reason is empty"}}) {
    expect_failure(daemon.tmctl(arguments), 2, complaint);
  }
}

TEST_F(Audit, BackupsUnderLoadAreSoundAndFailNoCommit) {
  std::atomic<bool> done = false;
  std::atomic<int> commits = 0;
  auto load = std::async(std::launch::async, [&] {
    for (; !done; ++commits) teller.transfer(client, {.amount = 1});
  });
  for (int round = 0; round < 5 && !HasFailure(); ++round) {
    const int before = commits;
    EXPECT_TRUE(eventually([&] { return commits > before; }));
    const std::string file = backup_ + std::to_string(round);
    tmctl({"backup", file, "--config", daemon.config_file()});
    EXPECT_GE(journal::read_log_file(file).integer("SELECT count(*) FROM decisions"), before);
  }
  done = true;
  load.get();
}

// The backup has never heard of the transaction. Presuming abort would leave half of it applied.
TEST_F(Audit, ARestoredLogLeavesALaterTransactionToTheOperator) {
  teller.transfer(client, {.account = 2});
  tmctl({"backup", backup_, "--data-dir", data_dir_});
  ForkedTransfer doubtful(bank, daemon.socket(),
                          {before("COMMIT PREPARED", pause_self), before("XA COMMIT", pause_self)});
  ASSERT_TRUE(eventually([&] { return doubtful.paused(); }));
  const std::string id = doubtful.transaction_id();
  const Arguments restore{"restore", backup_, "--data-dir", data_dir_, "--reason", "disk died"};
  expect_failure(daemon.tmctl(restore), 1, "in use by another tmd");
  daemon.kill();
  doubtful.kill();

  EXPECT_THAT(tmctl(restore), HasSubstr("tmctl accept --log"));
  daemon.start();
  EXPECT_TRUE(eventually([&] {
    return from_json<wire::Listing>(tmctl({"list", "--json"})).unclaimed_size() == 2;
  }));
  EXPECT_THAT(tmctl({"status"}), HasSubstr("restored from a backup"));
  EXPECT_THROW(teller.transfer(client, {.account = 2}), Error);
  EXPECT_EQ(bank.prepared().size(), 2U);

  tmctl({"accept", "--log", "--yes", "--reason", "it is the newest backup"});
  tmctl({"recover"});
  Teller(bank).transfer(client, {.account = 2});
  EXPECT_EQ(bank.prepared().size(), 2U);

  tmctl({"commit", id, "--force", "--yes", "--reason", "the customer has a receipt"});
  expect_committed(id);
  const auto actions = listed({"--actor", "uid"}, [](const auto& entry) { return entry.action(); });
  EXPECT_THAT(actions, ElementsAre("restore", "accept", "commit"));
  tmctl({"audit", "--verify"});
}

TEST_F(Audit, ARestoredLogFinishesWhatItHadDecided) {
  daemon.options.settings = "overlap = false";
  daemon.restart();
  ForkedTransfer doubtful(bank, daemon.socket(),
                          {before("COMMIT PREPARED", pause_self), before("XA COMMIT", pause_self)});
  ASSERT_TRUE(eventually([&] { return doubtful.paused(); }));
  tmctl({"backup", backup_, "--data-dir", data_dir_});
  daemon.kill();
  doubtful.kill();

  fs::remove_all(data_dir_);
  tmctl({"restore", backup_, "--config", daemon.config_file(), "--reason", "disk died"});
  daemon.start();
  tmctl({"accept", "--log", "--yes", "--reason", "it is the newest backup"});
  expect_committed(doubtful.transaction_id());
}

}  // namespace
}  // namespace tmd::test
