// journal/sqlite_log.hpp: the decision log in a SQLite file. One write is one transaction, and
// costs one sync of the write-ahead log (WAL).
//
// Invariant: whatever a call returns is on the disk, even after a failed sync.
//
// Why that takes care: a failed sync may leave data in the page cache that no later sync writes.
// While we run, SQLite has not counted those frames, and the next write goes over them. But a new
// process reads the WAL through the cache and takes them for committed, so start() copies it all
// into the main file and begins a new WAL.
//
// Tested by tests/unit/sqlite_log_faults_test.cpp.
#pragma once

#include <filesystem>

#include "journal/data_directory.hpp"
#include "journal/movable_log.hpp"
#include "journal/sqlite.hpp"

namespace tmd::journal {

class SqliteLog : public MovableLog {
 public:
  // Owns the directory until it is destroyed, and creates what is missing. Throws xa::LogError.
  explicit SqliteLog(const std::filesystem::path& data_dir);

  xa::LogState start() override;
  void write(const xa::LogBatch& batch) override;
  xa::Lookup find(std::span<const xa::TxId> ids) override;
  xa::AuditPage audit_page(std::uint64_t after, std::size_t limit) override;
  bool prune(xa::Time cutoff) override;
  std::vector<xa::SagaRecord> find_sagas(std::span<const std::string> names) override;
  std::vector<xa::SagaRecord> finished_sagas(const xa::SagaMark& after, xa::Time before,
                                             std::size_t limit) override;

  std::vector<xa::Decision> finished_after(const std::string& after, std::size_t limit) override;
  void reset(xa::LogId id, const std::vector<xa::Incarnation>& lineage,
             const std::string& distrust) override;

 private:
  void store(const xa::Decision& decision);
  xa::Decision load(const Row& row) const;
  xa::Time horizon();
  void raise_horizon(std::int64_t begun);

  DataDirectory directory_;
  Sqlite database_;
};

}  // namespace tmd::journal
