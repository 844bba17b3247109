// The SQLite log on a disk that fills up, fails and loses power.
#include <gmock/gmock.h>

#include "journal/sqlite_log.hpp"
#include "tests/support/files.hpp"
#include "tests/unit/complaint.hpp"
#include "tests/unit/faulty_disk.hpp"
#include "tests/unit/log_contract.hpp"

namespace tmd::test {
namespace {

using journal::SqliteLog;
using testing::ElementsAre;
using testing::HasSubstr;
using Fault = FaultyDisk::Fault;

class SqliteLogFaults : public testing::Test {
 protected:
  xa::LogState start() { return log_.emplace(folder_.path()).start(); }

  void kill() {
    disk_.freeze();
    log_.reset();
    disk_.thaw();
  }

  std::string try_write(const xa::LogBatch& batch) {
    return complaint_of<xa::LogError>([&] { log_->write(batch); });
  }

  xa::LogState after_power_loss(std::mt19937* luck = nullptr) {
    disk_.mend();
    const TempDir copy;
    disk_.copy_after_power_loss(folder_.path(), copy.path(), luck);
    return SqliteLog(copy.path()).start();
  }

  xa::LogBatch next_batch(int size, std::size_t padding = 0) {
    xa::LogBatch batch;
    for (; size > 0; --size) {
      batch.decisions.emplace_back(transfer(id_, ++clock_)).reason.resize(padding, 'x');
    }
    return batch;
  }

  FaultyDisk disk_;
  TempDir folder_;
  std::optional<SqliteLog> log_;
  xa::LogId id_ = start().id;
  std::int64_t clock_ = 0;
};

TEST_F(SqliteLogFaults, StartSurvivesPowerLoss) {
  kill();
  const xa::LogState started = start();
  xa::LogState survivor = after_power_loss();
  survivor.lineage.pop_back();
  EXPECT_EQ(survivor.id, id_);
  EXPECT_EQ(survivor.lineage, started.lineage);
}

TEST_F(SqliteLogFaults, AWriteIsOneSyncAndSurvivesPowerLoss) {
  const xa::LogBatch batch = next_batch(100);
  const int before = disk_.syncs();
  log_->write(batch);
  EXPECT_EQ(disk_.syncs() - before, 1);
  EXPECT_EQ(after_power_loss().unfinished, batch.decisions);
}

TEST_F(SqliteLogFaults, NamesTheCauseAndWorksAgainOnceMended) {
  for (const auto& [fault, cause] :
       {std::pair(Fault::Full, "the disk is full"), std::pair(Fault::Write, "Input/output error"),
        std::pair(Fault::Sync, "Input/output error")}) {
    const xa::LogBatch batch = next_batch(1);
    disk_.inject(fault);
    EXPECT_THAT(try_write(batch), HasSubstr(cause));
    EXPECT_THAT(try_write(batch), HasSubstr(cause));
    EXPECT_TRUE(log_->find({&batch.decisions[0].id, 1}).found.empty());

    disk_.mend();
    log_->write(batch);
    EXPECT_THAT(after_power_loss().unfinished, testing::Contains(batch.decisions[0]));
  }
}

TEST_F(SqliteLogFaults, StartMakesDurableWhatAnEarlierProcessFailedToSync) {
  const xa::LogBatch batch = next_batch(1);
  disk_.inject(Fault::Sync);
  ASSERT_NE(try_write(batch), "");
  kill();
  ASSERT_TRUE(after_power_loss().unfinished.empty());

  ASSERT_EQ(start().unfinished, batch.decisions);  // from the page cache
  EXPECT_EQ(after_power_loss().unfinished, batch.decisions);
}

TEST_F(SqliteLogFaults, AFailedPruneLeavesDecisionsAndHorizonInStep) {
  const xa::Decision old = transfer(id_, 1, 2);
  log_->write({.decisions = {old}});
  disk_.inject(Fault::Sync);
  EXPECT_THROW(log_->prune(at_ms(10)), xa::LogError);
  const xa::Lookup lookup = log_->find({&old.id, 1});
  EXPECT_THAT(lookup.found, ElementsAre(old));
  EXPECT_EQ(lookup.horizon, xa::Time());

  disk_.mend();
  log_->prune(at_ms(10));
  EXPECT_EQ(after_power_loss().horizon, at_ms(1));
}

TEST_F(SqliteLogFaults, AnInterruptedCreationLeavesNothingInTheWay) {
  for (const Fault fault : {Fault::Full, Fault::Sync}) {
    bool failed = true;
    for (int grace = 0; failed; ++grace) {
      const TempDir fresh;
      disk_.inject(fault, grace);
      failed = !complaint_of<xa::LogError>([&] { SqliteLog(fresh.path()).start(); }).empty();
      disk_.mend();
      EXPECT_EQ(complaint_of([&] { SqliteLog(fresh.path()).start(); }), "") << grace;
    }
  }
}

// With the reader in its way, a checkpoint would copy some pages and not sync them.
TEST_F(SqliteLogFaults, SurvivesAFailedCheckpointAfterALongRead) {
  journal::Sqlite reader(folder_ / "decisions.db", journal::Sqlite::Mode::Existing);
  log_->write(next_batch(200, 1000));
  reader.run_script("BEGIN; SELECT * FROM log");
  log_->write(next_batch(1100, 4000));
  reader.run("COMMIT");

  disk_.inject(Fault::Sync, 2);  // after those of the commit and of the WAL, that of the main file
  log_->write(next_batch(1));
  disk_.mend();
  for (int i = 0; i < 3; ++i) log_->write(next_batch(1));
  EXPECT_EQ(std::ssize(after_power_loss().unfinished), clock_);
}

TEST_F(SqliteLogFaults, StartAndPruneReadLittleOfALargeLog) {
  xa::LogBatch batch = next_batch(20'000);
  for (xa::Decision& decision : batch.decisions) decision.finished = at_ms(1'000'000);
  batch.decisions[10'000].finished.reset();
  log_->write(batch);
  log_.reset();

  const int before = disk_.reads();
  EXPECT_EQ(start().unfinished.size(), 1U);
  EXPECT_FALSE(log_->prune(at_ms(999'999)));
  EXPECT_LT(disk_.reads() - before, 50);
}

// Batches are large enough that faults also hit checkpoints and restarts of the WAL.
TEST_F(SqliteLogFaults, KeepsEveryAcknowledgedWriteWholeUnderRandomFaults) {
  std::mt19937 luck(1);
  int failures = 0;
  for (int round = 0; round < 150; ++round) {
    SCOPED_TRACE(round);
    const std::int64_t acknowledged = clock_;
    const xa::LogBatch batch = next_batch(1 + static_cast<int>(luck() % 20), 5000);
    const auto fault = static_cast<Fault>(luck() % 3);
    disk_.inject(fault, static_cast<int>(luck() % (fault == Fault::Sync ? 3 : 100)));
    if (try_write(batch).empty()) continue;

    ++failures;
    if (luck() % 4 == 0) {
      EXPECT_THAT(std::ssize(after_power_loss(&luck).unfinished),
                  testing::AnyOf(acknowledged, clock_));
    }
    disk_.mend();
    if (luck() % 30 == 0) {
      kill();
      start();
    }
    log_->write(batch);
  }
  EXPECT_GT(failures, 30);
  EXPECT_EQ(std::ssize(after_power_loss().unfinished), clock_);
}

}  // namespace
}  // namespace tmd::test
