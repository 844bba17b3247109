// A disk that fails on request and can lose power. While it exists, all of SQLite runs on it.
//
// The real files play the page cache, and a copy in memory plays the platter. As on Linux, a failed
// sync gives up on its data: reads still see it, and no later sync writes it. Names of files are
// taken to be durable at once.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include <sqlite3.h>
#include <sys/types.h>

namespace tmd::test {

class FaultyDisk {
 public:
  enum class Fault { Full, Write, Sync };

  FaultyDisk();
  FaultyDisk(const FaultyDisk&) = delete;
  FaultyDisk& operator=(const FaultyDisk&) = delete;
  ~FaultyDisk();

  // Lets `grace` more operations of that kind succeed, then fails them all until it is mended.
  void inject(Fault fault, int grace = 0) {
    fault_ = fault;
    grace_ = grace;
  }
  void mend() { fault_.reset(); }

  // While frozen, SQLite can change no file: closing a database is like killing its process.
  void freeze() { frozen_ = true; }
  void thaw() { frozen_ = false; }

  int syncs() const { return syncs_; }
  int reads() const { return reads_; }

  // Fills `to` with what a power loss would leave of `from` now. Of the writes that still wait for
  // a sync, none survives, or a random choice. The copy is for reading: it is not on the platter.
  void copy_after_power_loss(const std::filesystem::path& from, const std::filesystem::path& to,
                             std::mt19937* luck = nullptr) const;

 private:
  struct Change {
    std::size_t offset = 0;
    std::optional<std::string> bytes;  // none: a truncation

    void apply(std::string& content) const;
  };

  struct File {
    std::string durable;
    std::vector<Change> unsynced;
  };

  struct Hooks;

  bool strikes(Fault fault) { return frozen_ || (fault_ == fault && grace_-- <= 0); }

  sqlite3_vfs* real_ = sqlite3_vfs_find(nullptr);
  sqlite3_vfs vfs_ = *real_;
  const sqlite3_io_methods* real_methods_ = nullptr;
  std::map<const sqlite3_io_methods*, sqlite3_io_methods> hooked_methods_;
  std::map<ino_t, File> files_;
  std::map<sqlite3_file*, ino_t> handles_;
  std::optional<Fault> fault_;
  bool frozen_ = false;
  int grace_ = 0;
  int syncs_ = 0;
  int reads_ = 0;
};

}  // namespace tmd::test
