// Moving a log to etcd and back.
#include "journal/move.hpp"

#include "journal/sqlite_log.hpp"
#include "tests/database/etcd/shared.hpp"
#include "tests/database/recovery/linked_bank.hpp"
#include "tests/support/group.hpp"
#include "tests/unit/log_contract.hpp"

namespace tmd::test {
namespace {

// Fails after so many changes, counted over both logs. The last one lands.
template <class Backend>
class Fragile : public Backend {
 public:
  Fragile(int& changes_left, auto&&... place) : Backend(place...), changes_left_(changes_left) {}

  void write(const xa::LogBatch& batch) override {
    Backend::write(batch);
    count();
  }

  void reset(xa::LogId id, const std::vector<xa::Incarnation>& lineage,
             const std::string& distrust) override {
    Backend::reset(id, lineage, distrust);
    count();
  }

 private:
  void count() {
    if (--changes_left_ == 0) throw xa::LogError("cut short");
  }

  int& changes_left_;
};

class Move : public testing::Test {
 protected:
  Move() {
    batch_.decisions = {transfer(id_, 1), transfer(id_, 2, 3)};
    local_.write(batch_);
  }

  std::string move(bool to_etcd) {
    const journal::Home here{local_, "a folder"};
    const journal::Home there{shared_, "etcd"};
    return complaint_of([&] {
      journal::move_log(to_etcd ? here : there, to_etcd ? there : here, {"dba", "why not"},
                        at_ms(9));
    });
  }

  void expect_whole(journal::MovableLog& log) {
    const xa::LogState state = log.start();
    EXPECT_EQ(state.distrust, "");
    EXPECT_EQ(state.id, id_);
    EXPECT_EQ(state.lineage.at(0), (xa::Incarnation{1, first_.lineage[0].token, 7}));
    EXPECT_EQ(state.horizon, batch_.horizon);
    EXPECT_EQ(state.databases, batch_.databases);
    EXPECT_EQ(state.draining, batch_.draining);
    EXPECT_THAT(state.unfinished, ElementsAre(batch_.decisions[0]));
    EXPECT_THAT(log.finished_after("", 9), ElementsAre(batch_.decisions[1]));
    journal::verify_audit([&](std::uint64_t after) { return log.audit_page(after, 1000); },
                          journal::chain_hash("", audit_entry(1)));
  }

  int changes_left_ = -1;
  TempDir folder_;
  Seat seat_{shared_etcd().new_place(kLongLease)};
  Fragile<journal::SqliteLog> local_{changes_left_, folder_.path()};
  Fragile<etcd::EtcdLog> shared_{changes_left_, seat_.cluster, seat_.mandate()};
  xa::LogState first_ = local_.start();
  xa::LogId id_ = first_.id;
  xa::LogBatch batch_{.databases = {{"orders", {"17", true}}},
                      .position = 7,
                      .horizon = at_ms(1),
                      .draining = {{"stock", true}},
                      .audit = {audit_entry(1)}};
};

TEST_F(Move, ThatIsCutShortAnywhereLeavesAtMostOneTrustedLogAndCanBeRunAgain) {
  constexpr int kChanges = 7;
  for (int cut = 1; cut < kChanges; ++cut) {
    for (const bool to_etcd : {true, false}) {
      SCOPED_TRACE(testing::Message() << "after " << cut << (to_etcd ? " to etcd" : " back"));
      changes_left_ = cut;
      ASSERT_THAT(move(to_etcd), HasSubstr("cut short"));
      const xa::LogState here = local_.start();
      const xa::LogState there = shared_.start();
      EXPECT_FALSE(here.id == there.id && here.distrust.empty() && there.distrust.empty());

      ASSERT_EQ(move(to_etcd), "");
      to_etcd ? expect_whole(shared_) : expect_whole(local_);
      EXPECT_EQ(journal::is_vacant(local_.start()), to_etcd);
    }
  }
}

TEST_F(Move, TakesMoreThanAPageOfEverything) {
  xa::LogBatch more;
  for (int i = 2; i <= 1100; ++i) {
    more.decisions.push_back(transfer(id_, i < 1050 ? 100 + i : 30'000 * i, 5000));
    more.audit.push_back(audit_entry(i));
  }
  local_.write(more);
  ASSERT_EQ(move(true), "");
  ASSERT_EQ(move(false), "");
  EXPECT_EQ(local_.finished_after("", 9999).size(), 1100U);
  EXPECT_EQ(local_.start().audit_length, 1104U);
}

TEST_F(Move, NeverReplacesALogOrRevivesAnOldCopy) {
  EXPECT_THAT(move(false), HasSubstr("there is no log in etcd"));
  EXPECT_TRUE(journal::is_vacant(shared_.start()));
  ASSERT_EQ(move(true), "");
  EXPECT_THAT(move(true), HasSubstr("the log is in etcd already"));

  local_.write({.distrust = ""});
  EXPECT_THAT(move(true), HasSubstr("there is already a log in etcd"));
  expect_whole(shared_);
}

TEST_F(Move, RefusesAnAuditTrailThatWasAltered) {
  journal::Sqlite(folder_ / "decisions.db", journal::Sqlite::Mode::Existing)
      .run("UPDATE audit SET reason = 'none'");
  EXPECT_THAT(move(true), HasSubstr("audit entry 1 was altered"));
}

class Migrate : public LinkedBank {
 protected:
  Finished migrate(const std::string& to) {
    return daemon.tmctl({"migrate", "--to", to, "--config", config_, "--reason", "a test"});
  }

  std::string head_of_trail() {
    const std::string out = daemon.tmctl({"audit", "--verify"}).out;
    return out.substr(out.size() - 65, 64);
  }

  std::string config_ = daemon.folder() / "with-etcd.toml";
};

TEST_F(Migrate, CarriesTransactionsInDoubtAndTheAuditTrailBothWays) {
  const std::string plain = daemon.options.settings;
  const std::string with_etcd = etcd_settings(shared_etcd().new_place(kLongLease));
  write_file(config_, with_etcd + read_file(daemon.config_file()));
  EXPECT_THAT(daemon.tmctl({"handover", "--yes", "--reason", "x"}).err,
              HasSubstr("has no standby"));
  EXPECT_THAT(migrate("etcd").err, HasSubstr("in use by another tmd"));

  for (const bool to_etcd : {true, false}) {
    const std::string head = head_of_trail();
    const std::string id = commit_except_on(orders);
    if (!to_etcd) {
      EXPECT_THAT(migrate("sqlite").err, HasSubstr("daemons of the group are running"));
    }
    daemon.stop();
    daemon.options.settings = to_etcd ? plain + with_etcd : plain;
    if (to_etcd) {
      EXPECT_THAT(thrown<std::runtime_error>([&] { daemon.start(); }).what(),
                  HasSubstr("there is still a log"));
    }

    const Finished moved = migrate(to_etcd ? "etcd" : "sqlite");
    ASSERT_EQ(moved.status, 0) << moved.err;
    EXPECT_THAT(moved.out, testing::ContainsRegex("unfinished +[12]"));
    orders_link.heal();
    daemon.start();
    expect_committed(id);
    EXPECT_EQ(client.outcome(id), Outcome::Committed);
    EXPECT_THAT(daemon.tmctl({"audit", "--verify", "--head", head}).out, HasSubstr("intact"));
  }
  EXPECT_THAT(daemon.tmctl({"backup", daemon.folder() / "copy", "--config", config_}).err,
              HasSubstr("is in etcd"));

  DaemonOptions forgotten = bank.daemon_options();
  forgotten.settings = with_etcd;
  Daemon straggler(forgotten);
  straggler.start();
  EXPECT_TRUE(eventually_shows(straggler, {"status"}, "has been moved away"));
  EXPECT_THAT(straggler.tmctl({"accept", "--log", "--yes", "--reason", "x"}).err,
              HasSubstr("needs --force"));
}

}  // namespace
}  // namespace tmd::test
