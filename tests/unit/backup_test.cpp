// The audit trail's chain, and backups and restores, without a daemon.
#include "journal/backup.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include "admin-cli/audit_text.hpp"
#include "journal/audit_table.hpp"
#include "journal/log_file.hpp"
#include "journal/sqlite_log.hpp"
#include "tests/support/files.hpp"
#include "tests/unit/complaint.hpp"
#include "tests/unit/log_contract.hpp"

namespace tmd::test {
namespace {

namespace fs = std::filesystem;
using namespace journal;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

// The hash is that of the example in docs/audit.md, by sha256sum.
TEST(AuditChain, KeepsItsEncoding) {
  EXPECT_EQ(chain_hash("", audit_entry(1)),
            "b32a53dfedb308e7500830eb1a68a8c6a15289fecb6f4a6dd19fe2ff8e8fc5d5");
}

TEST(AuditChain, TellsWhereAFieldEnds) {
  EXPECT_NE(chain_hash("", {.actor = "a,1:b"}), chain_hash("", {.actor = "a", .action = "b"}));
  EXPECT_NE(chain_hash("", {.actor = "ab"}), chain_hash("", {.actor = "a", .action = "b"}));
}

TEST(AuditText, ReadsTimesAndAges) {
  const xa::Time day = std::chrono::sys_days(2031y / 4 / 5);
  EXPECT_EQ(cli::parse_time("2031-04-05", {}), day);
  EXPECT_EQ(cli::parse_time("2031-04-05 06:07", {}), day + 6h + 7min);
  EXPECT_EQ(cli::parse_time("2031-04-05T06:07:08Z", {}), day + 6h + 7min + 8s);
  EXPECT_EQ(cli::parse_time("2031-04-05 06:07:08 UTC", {}), day + 6h + 7min + 8s);
  EXPECT_EQ(cli::parse_time("2h", day), day - 2h);
  for (const char* bad : {"", "h", "2", "-2h", "2031-02-30", "2031-04-05 06:07+02", "yesterday"}) {
    EXPECT_EQ(cli::parse_time(bad, day), std::nullopt) << bad;
  }
}

TEST(AuditText, CsvKeepsTextAsText) {
  EXPECT_EQ(cli::csv_line({{7, at_ms(1005), "=1+1", " @x", "a\",\"b", "\t-\r\n\xff", "'é"}, "0f"}),
            R"(7,1970-01-01T00:00:01.005Z,"'=1+1","' @x","a"",""b","\x09-\x0d\x0a\xff","''é","0f")"
            "\r\n");
}

// A log in use, whose trail is longer than a page.
class LiveLog : public testing::Test {
 protected:
  LiveLog() {
    xa::LogBatch batch{.decisions = {transfer(id_, 1)}};
    while (batch.audit.size() < 1500) batch.audit.push_back(audit_entry(batch.audit.size() + 1));
    log_->write(batch);
  }

  static void tamper(const fs::path& file, const std::string& sql) {
    Sqlite(file, Sqlite::Mode::Existing).run_script(sql);
  }

  std::string fault(const std::string& earlier = {}) {
    Sqlite reader = read_log_file(file_);
    return complaint_of([&] { verify_audit(audit_pages(reader), earlier); });
  }

  BackupSummary make_backup() { return back_up(data_dir_, backup_, at_ms(0)); }
  BackupSummary put_back() { return restore(backup_, data_dir_, {"dba", "drill"}, at_ms(9)); }

  // Leaves the files as a killed daemon would: the last writes are only in the write-ahead log.
  void crash() {
    fs::copy(data_dir_, folder_ / "crashed");
    log_.reset();
    fs::remove_all(data_dir_);
    fs::rename(folder_ / "crashed", data_dir_);
  }

  TempDir folder_;
  fs::path data_dir_ = folder_ / "data";
  fs::path file_ = data_dir_ / kLogFileName;
  fs::path backup_ = folder_ / "backup.db";
  std::optional<SqliteLog> log_{data_dir_};
  xa::LogId id_ = log_->start().id;
};

TEST_F(LiveLog, VerifyNamesTheFirstEntryThatWasAlteredInAnyField) {
  EXPECT_EQ(fault(), "");
  int sequence = 1003;
  for (const std::string column :
       {"time", "actor", "action", "subject", "reason", "result", "hash"}) {
    const std::string number = std::to_string(--sequence);
    tamper(file_, fmt::format("UPDATE audit SET {} = 5 WHERE sequence = {}", column, number));
    EXPECT_THAT(fault(), HasSubstr("entry " + number + " was altered"));
  }
}

TEST_F(LiveLog, VerifyFindsMissingEntriesAlsoAfterTheTrailHasGrown) {
  tamper(file_, "DELETE FROM audit WHERE sequence > 1400");
  EXPECT_THAT(fault(), HasSubstr("entry 1401 is missing"));
  log_->write({.audit = {audit_entry(1501)}});
  EXPECT_THAT(fault(), HasSubstr("entry 1401 is missing"));
  tamper(file_, "DELETE FROM audit WHERE sequence = 1");
  EXPECT_THAT(fault(), HasSubstr("entry 1 is missing"));
  tamper(file_, "DELETE FROM audit");
  EXPECT_THAT(fault(), HasSubstr("entry 1 is missing"));
}

TEST_F(LiveLog, VerifyFindsAHeadThatDoesNotFit) {
  tamper(file_, "UPDATE log SET audit_head = 'x'");
  EXPECT_THAT(fault(), HasSubstr("entry 1500 was altered"));
  tamper(file_, "UPDATE log SET audit_length = 1499");
  EXPECT_THAT(fault(), HasSubstr("entry 1500 was added"));
  EXPECT_EQ(log_->start().audit_length, 1500U);
}

TEST_F(LiveLog, OnlyAnEarlierHeadShowsATrailThatWasCutWithCare) {
  const std::string head = log_->audit_page(0, 0).head;
  log_->write({.audit = {audit_entry(1501)}});
  EXPECT_EQ(fault(head), "");
  tamper(file_,
         "DELETE FROM audit WHERE sequence > 1000; UPDATE log SET audit_length = 1000,"
         " audit_head = (SELECT hash FROM audit WHERE sequence = 1000)");
  EXPECT_EQ(fault(), "");
  EXPECT_THAT(fault(head), HasSubstr("does not include that head"));
}

TEST_F(LiveLog, ABackupIsOnePrivateFileThatDistrustsItself) {
  EXPECT_EQ(make_backup().audit, (AuditHead{1500, log_->audit_page(0, 0).head}));
  EXPECT_EQ(fs::status(backup_).permissions(), fs::perms(0600));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_.path()), {}), 2);
  EXPECT_EQ(log_->start().distrust, "");

  const TempDir elsewhere;
  fs::copy(backup_, elsewhere / kLogFileName);
  const xa::LogState state = SqliteLog(elsewhere.path()).start();
  EXPECT_THAT(state.distrust, HasSubstr("is a backup"));
  EXPECT_THAT(state.unfinished, ElementsAre(transfer(id_, 1)));
}

TEST_F(LiveLog, ABackupNeverOverwritesOrCreatesALog) {
  fs::create_symlink(folder_ / "nowhere", backup_);
  EXPECT_THAT(complaint_of([&] { make_backup(); }), HasSubstr("already exists"));
  fs::remove(backup_);
  data_dir_ = folder_.path();
  EXPECT_THAT(complaint_of([&] { make_backup(); }), HasSubstr("No such file"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_.path()), {}), 1);
}

TEST_F(LiveLog, ABackupOfABrokenTrailIsKeptAndReported) {
  tamper(file_, "DELETE FROM audit WHERE sequence = 7");
  EXPECT_THAT(complaint_of([&] { make_backup(); }), HasSubstr("entry 7 is missing"));
  EXPECT_TRUE(fs::exists(backup_));
}

TEST_F(LiveLog, ABackupCopiedBesideAnOldWriteAheadLogIsRefused) {
  make_backup();
  crash();
  fs::copy(backup_, file_, fs::copy_options::overwrite_existing);
  EXPECT_THAT(complaint_of([&] { log_.emplace(data_dir_); }), HasSubstr("belongs to another file"));
  put_back();
  EXPECT_NE(log_.emplace(data_dir_).start().distrust, "");
}

TEST_F(LiveLog, ARestoreIsAuditedAndKeepsTheOldLogWhole) {
  make_backup();
  log_->write({.decisions = {transfer(id_, 2)}});
  EXPECT_THAT(complaint_of([&] { put_back(); }), HasSubstr("in use by another tmd"));
  crash();

  const BackupSummary summary = put_back();
  EXPECT_EQ(SqliteLog(summary.replaced).start().unfinished.size(), 2U);
  const xa::LogState state = log_.emplace(data_dir_).start();
  EXPECT_EQ(state.unfinished.size(), 1U);
  EXPECT_THAT(state.distrust, HasSubstr("restored"));
  EXPECT_EQ(log_->audit_page(1500, 9).links.at(0).entry,
            (xa::AuditEntry{1501, at_ms(9), "dba", "restore", backup_, "drill",
                            "done: the old log is in " + summary.replaced.filename().string()}));
  EXPECT_EQ(fault(summary.audit.hash), "");
}

TEST_F(LiveLog, ARestoreDoesNotStrandAnotherLogsDecisions) {
  make_backup();
  log_.reset();
  fs::remove_all(data_dir_);
  const xa::LogId other = log_.emplace(data_dir_).start().id;
  log_->write({.decisions = {transfer(other, 1)}});
  log_.reset();
  EXPECT_THAT(complaint_of([&] { put_back(); }), HasSubstr("of another log"));
  EXPECT_EQ(log_.emplace(data_dir_).start().id, other);
}

TEST_F(LiveLog, ARestoreOfAPlainCopyIsDistrustedToo) {
  log_.reset();
  fs::rename(file_, backup_);
  fs::remove_all(data_dir_);
  EXPECT_EQ(put_back().replaced, "");
  EXPECT_NE(log_.emplace(data_dir_).start().distrust, "");
}

TEST_F(LiveLog, ARestoreByRootIsForTheDirectorysOwner) {
  if (::geteuid() != 0) GTEST_SKIP() << "It needs root.";
  make_backup();
  log_.reset();
  checked(::chown(data_dir_.c_str(), 4711, 4711), "chown");
  put_back();
  struct stat status {};
  checked(::stat(file_.c_str(), &status), "stat");
  EXPECT_EQ(status.st_uid, 4711U);
}

TEST_F(LiveLog, ARestoreOfABadFileChangesNothing) {
  make_backup();
  log_.reset();
  const std::string log = read_file(file_);
  const std::string sound = read_file(backup_);
  tamper(backup_, "UPDATE audit SET reason = '' WHERE sequence = 7");
  EXPECT_THAT(complaint_of([&] { put_back(); }), HasSubstr("entry 7 was altered"));
  for (const std::string& bytes : {std::string(), std::string("text"), sound.substr(0, 50'000),
                                   std::string(sound).replace(8192, 4096, 4096, 'x')}) {
    write_file(backup_, bytes);
    EXPECT_THAT(complaint_of([&] { put_back(); }), HasSubstr("is damaged"));
  }
  EXPECT_TRUE(read_file(file_) == log);
}

}  // namespace
}  // namespace tmd::test
