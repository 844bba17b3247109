// The SQLite log on a healthy disk: the contract, its files, its lock and its size.
#include "journal/sqlite_log.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include "journal/log_file.hpp"
#include "tests/support/files.hpp"
#include "tests/unit/complaint.hpp"
#include "tests/unit/log_contract.hpp"

namespace tmd::test {
namespace {

namespace fs = std::filesystem;
using journal::Sqlite;
using journal::SqliteLog;
using testing::HasSubstr;

class SqliteStorage : public LogStorage {
 public:
  std::unique_ptr<xa::Log> open() override { return std::make_unique<SqliteLog>(folder_.path()); }

  static std::unique_ptr<LogStorage> make() { return std::make_unique<SqliteStorage>(); }

 private:
  TempDir folder_;
};

INSTANTIATE_TEST_SUITE_P(Sqlite, LogContract, testing::Values(&SqliteStorage::make));

class SqliteLogFile : public testing::Test {
 protected:
  void create() { SqliteLog(folder_.path()).start(); }
  Sqlite outsider() { return {file_, Sqlite::Mode::Create}; }

  std::string refusal() {
    return complaint_of<xa::LogError>([&] { create(); });
  }

  void expect_refused_untouched(const std::string& complaint) {
    const std::string before = read_file(file_);
    EXPECT_THAT(refusal(), HasSubstr(complaint));
    EXPECT_TRUE(read_file(file_) == before);
  }

  std::uintmax_t wal_size() { return fs::file_size(file_.string() + "-wal"); }

  TempDir folder_;
  fs::path file_ = folder_ / journal::kLogFileName;
};

TEST_F(SqliteLogFile, IsCreatedForItsOwnerAlone) {
  const fs::path data_dir = folder_ / "var/tmd/";
  SqliteLog(data_dir).start();
  EXPECT_EQ(fs::status(data_dir).permissions(), fs::perms(0700));
  EXPECT_EQ(fs::status(data_dir / journal::kLogFileName).permissions(), fs::perms(0600));
}

TEST_F(SqliteLogFile, NeedsADirectory) {
  write_file(file_, "");
  EXPECT_THAT(complaint_of([&] { SqliteLog log(file_); }), HasSubstr("Not a directory"));
}

TEST_F(SqliteLogFile, HasOneOwnerAtATime) {
  {
    const SqliteLog owner(folder_.path());
    EXPECT_THAT(refusal(), HasSubstr("in use by another tmd"));
    EXPECT_THAT(refusal(), HasSubstr("process id is " + std::to_string(::getpid())));
    fs::remove(folder_ / "tmd.pid");
    EXPECT_THAT(refusal(), HasSubstr("in use by another tmd"));
  }
  EXPECT_EQ(refusal(), "");
}

TEST_F(SqliteLogFile, CanBeReadFromOutsideWhileInUse) {
  SqliteLog log(folder_.path());
  const xa::LogId id = log.start().id;
  log.write({.decisions = {transfer(id, 1)}});

  Sqlite reader = outsider();
  reader.run("BEGIN");
  EXPECT_EQ(reader.integer("SELECT count(*) FROM decisions WHERE resolution = 'commit'"), 1);
  log.write({.decisions = {transfer(id, 2)}});
  reader.run("COMMIT");
  EXPECT_EQ(reader.integer("SELECT count(*) FROM decisions"), 2);
}

TEST_F(SqliteLogFile, RefusesANewerFormat) {
  create();
  outsider().run("PRAGMA user_version = 2");
  expect_refused_untouched("has format version 2");
}

TEST_F(SqliteLogFile, RefusesAnotherProgramsDatabase) {
  outsider().run("CREATE TABLE recipes (name)");
  expect_refused_untouched("is not a tmd decision log");
}

TEST_F(SqliteLogFile, RefusesADamagedFile) {
  create();
  const std::string sound = read_file(file_);
  for (const std::string& bytes : {std::string(), std::string(9000, 'x'), sound.substr(0, 5000),
                                   sound.substr(0, 4096) + std::string(sound.size() - 4096, 'x')}) {
    write_file(file_, bytes);
    expect_refused_untouched("is damaged");
  }
}

TEST_F(SqliteLogFile, RefusesADamagedDecision) {
  for (const char* damage : {"resolution = 'maybe'", "branches = x'ff'", "id = 'x'"}) {
    fs::remove(file_);
    SqliteLog(folder_.path()).write({.decisions = {transfer(1, 1)}});
    outsider().run(std::string("UPDATE unfinished SET ") + damage);
    EXPECT_THAT(refusal(), HasSubstr("is unreadable")) << damage;
  }
}

TEST_F(SqliteLogFile, ReportsItsOwnDeletion) {
  SqliteLog log(folder_.path());
  log.start();
  fs::remove(file_);
  EXPECT_THAT(complaint_of([&] { log.write({.position = 1}); }), HasSubstr("moved or deleted"));
}

TEST_F(SqliteLogFile, IsNotCreatedBesideTheRemainsOfAnother) {
  write_file(file_.string() + "-wal", "frames");
  EXPECT_THAT(refusal(), HasSubstr("is missing"));
  EXPECT_FALSE(fs::exists(file_));
}

TEST_F(SqliteLogFile, ReadsBranchesAsVersionOneStoredThem) {
  create();
  const xa::TxId id = transfer(1, 1).id;
  outsider().run(
      "INSERT INTO unfinished VALUES (?, 'abort', 1, NULL, '', '',"
      " x'0a0e0807120161180120012806320162')",
      {id.str()});
  const xa::Decision decision = SqliteLog(folder_.path()).start().unfinished.at(0);
  EXPECT_EQ(decision.resolution, xa::Resolution::Abort);
  EXPECT_EQ(decision.branches.at(0),
            (xa::Branch{7, "a", true, true, xa::BranchState::Damaged, "b"}));
}

TEST_F(SqliteLogFile, LevelsOffUnderSteadyLoad) {
  constexpr int kPerRound = 50;
  constexpr int kRetention = 2000;
  SqliteLog log(folder_.path());
  const xa::LogId id = log.start().id;
  log.write({.decisions = {transfer(id, 0)}});  // never finishes

  std::int64_t now = 0;
  const auto size_after = [&](int rounds) {
    for (; rounds > 0; --rounds) {
      xa::LogBatch decided;
      xa::LogBatch finished;
      for (int i = 0; i < kPerRound; ++i) {
        decided.decisions.push_back(transfer(id, ++now));
        finished.decisions.push_back(transfer(id, now, now + 5));
      }
      log.write(decided);
      log.write(finished);
      log.prune(at_ms(now - kRetention));
    }
    return std::pair(fs::file_size(file_), wal_size());
  };
  const auto [warm_file, warm_wal] = size_after(150);
  const auto [later_file, later_wal] = size_after(450);
  EXPECT_LE(later_file, warm_file * 11 / 10);
  EXPECT_LE(later_wal, warm_wal * 11 / 10);
}

}  // namespace
}  // namespace tmd::test
