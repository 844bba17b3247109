#include "journal/log_file.hpp"

#include <fstream>
#include <limits>
#include <random>

#include <fmt/format.h>

namespace tmd::journal {
namespace {

namespace fs = std::filesystem;

constexpr int kApplicationId = 0x746d644c;  // "tmdL"

// The comments are stored too, for whoever opens the file with the sqlite3 shell. Decisions have
// two tables, so that the write which a commit waits for touches only a small one with no index.
constexpr const char* kTables = R"sql(
CREATE TABLE log (
  id           INTEGER NOT NULL,
  horizon      INTEGER NOT NULL DEFAULT 0,  -- the highest begin time of any deleted decision
  distrust     TEXT NOT NULL DEFAULT '',    -- why this log is known to be incomplete
  audit_length INTEGER NOT NULL DEFAULT 0,  -- the sequence of the last audit entry
  audit_head   TEXT NOT NULL DEFAULT ''     -- and its hash
);
CREATE TABLE incarnations (
  number   INTEGER PRIMARY KEY,
  token    INTEGER NOT NULL,
  position INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE databases (
  resource TEXT PRIMARY KEY,
  identity TEXT NOT NULL,
  pardoned INTEGER NOT NULL  -- an operator has accepted whichever stamp the database holds
) WITHOUT ROWID;
CREATE TABLE drains (
  resource TEXT PRIMARY KEY,
  draining INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE audit (
  sequence INTEGER PRIMARY KEY,
  time     INTEGER NOT NULL,  -- milliseconds since 1970
  actor    TEXT NOT NULL,
  action   TEXT NOT NULL,
  subject  TEXT NOT NULL,
  reason   TEXT NOT NULL,
  result   TEXT NOT NULL,
  hash     TEXT NOT NULL      -- SHA-256 of this entry and of the hash before it
);
CREATE TABLE unfinished (  -- decisions with a branch that is unsettled or damaged
  id         TEXT PRIMARY KEY,
  resolution TEXT NOT NULL,     -- 'commit', 'abort' or 'intent'
  begun      INTEGER NOT NULL,  -- milliseconds since 1970
  finished   INTEGER,           -- NULL here
  reason     TEXT NOT NULL,
  client     TEXT NOT NULL,
  branches   BLOB NOT NULL      -- a protobuf message, tmd.stored.Branches
) WITHOUT ROWID;
CREATE TABLE finished (  -- the others; a row in "unfinished" overrides one here
  id         TEXT PRIMARY KEY,
  resolution TEXT NOT NULL,
  begun      INTEGER NOT NULL,
  finished   INTEGER NOT NULL,
  reason     TEXT NOT NULL,
  client     TEXT NOT NULL,
  branches   BLOB NOT NULL
) WITHOUT ROWID;
CREATE INDEX finished_by_age ON finished (max(begun, finished));
CREATE VIEW decisions AS
  SELECT * FROM unfinished UNION ALL
  SELECT * FROM finished WHERE id NOT IN (SELECT id FROM unfinished);
CREATE TABLE sagas (  -- those that have not finished
  name TEXT PRIMARY KEY,  -- SAGA/KEY
  body BLOB NOT NULL      -- a protobuf message, tmd.stored.Saga
) WITHOUT ROWID;
CREATE TABLE finished_sagas (
  name     TEXT NOT NULL UNIQUE,
  body     BLOB NOT NULL,
  finished INTEGER NOT NULL  -- milliseconds since 1970
);
CREATE INDEX finished_sagas_by_age ON finished_sagas (finished, name);
CREATE TABLE saga_notes (  -- their definitions, and the databases that have a guard table
  name TEXT PRIMARY KEY,
  body BLOB NOT NULL
);
)sql";

// The size limit shrinks a write-ahead log that a long read from outside has made grow.
constexpr const char* kSettings = R"sql(
PRAGMA synchronous = FULL;
PRAGMA secure_delete = OFF;
PRAGMA journal_size_limit = 8388608;
)sql";

fs::path with_suffix(fs::path file, const char* suffix) { return file += suffix; }

void create(const fs::path& file) {
  const fs::path orphan = with_suffix(file, "-wal");
  if (fs::exists(orphan)) {
    throw xa::LogError(fmt::format("decision log \"{}\" is missing", file.string()),
                       fmt::format("Its write-ahead log \"{}\" is still there.", orphan.string()),
                       "Put the file back, or use an empty data_dir to start a new log.");
  }
  const fs::path draft = with_suffix(file, ".new");
  fs::remove(draft);
  {
    Sqlite database(draft, Sqlite::Mode::Create);
    fs::permissions(draft, fs::perms::owner_read | fs::perms::owner_write);
    database.run_script(kSettings);
    database.run("PRAGMA journal_mode = MEMORY");
    database.transact([&] {
      database.run_script(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                                      kApplicationId, kFormatVersion, kTables));
      database.run("INSERT INTO log (id) VALUES (?)", {random_number()});
    });
  }
  fs::rename(draft, file);
}

void check_format(Sqlite& database, const fs::path& file) {
  if (database.integer("PRAGMA application_id") != kApplicationId) {
    throw xa::LogError(fmt::format("\"{}\" is not a tmd decision log", file.string()),
                       "It is another program's SQLite database.", "Check data_dir.");
  }
  if (const std::int64_t version = database.integer("PRAGMA user_version");
      version != kFormatVersion) {
    throw xa::LogError(
        fmt::format("decision log \"{}\" has format version {}", file.string(), version),
        fmt::format("This tmd reads version {}.", kFormatVersion),
        "Run the release of tmd that wrote the log, or a later one.");
  }
}

// See "The Database Header" in SQLite's "Database File Format".
bool is_in_rollback_mode(const fs::path& file) {
  constexpr int kWriteVersionOffset = 18;
  return std::ifstream(file, std::ios::binary).seekg(kWriteVersionOffset).get() == 1;
}

// The two cases in which SQLite would do harm by merely opening the file.
void check_before_opening(const fs::path& file) {
  // It would take this for a new database, and delete its write-ahead log.
  if (fs::file_size(file) == 0) {
    throw xa::LogError(fmt::format("decision log \"{}\" is damaged", file.string()),
                       "The file is empty.", "Use an empty data_dir to start a new log.");
  }
  // It would lay an old log's pages over a backup that was copied into its place.
  const fs::path wal = with_suffix(file, "-wal");
  if (fs::exists(wal) && fs::file_size(wal) > 0 && is_in_rollback_mode(file)) {
    throw xa::LogError(
        fmt::format("write-ahead log \"{}\" belongs to another file", wal.string()),
        fmt::format("\"{}\" is a backup, which has none.", file.string()),
        "Put the backup in place with \"tmctl restore\", which keeps the old files aside.");
  }
}

xa::LogError unopened(const fs::path& file, const fs::filesystem_error& error) {
  return xa::LogError(
      fmt::format("could not open decision log \"{}\": {}", file.string(), error.code().message()));
}

}  // namespace

Sqlite read_log_file(const fs::path& file) {
  try {
    check_before_opening(file);
  } catch (const fs::filesystem_error& error) {
    throw unopened(file, error);
  }
  Sqlite database(file, Sqlite::Mode::ReadOnly);
  check_format(database, file);
  return database;
}

Sqlite open_log_file(const DataDirectory& directory) {
  const fs::path file = directory.path() / kLogFileName;
  try {
    if (!fs::exists(fs::symlink_status(file))) create(file);
    check_before_opening(file);
  } catch (const fs::filesystem_error& error) {
    throw unopened(file, error);
  }
  directory.sync();

  Sqlite database(file, Sqlite::Mode::Existing);
  check_format(database, file);
  database.run_script(kSettings);
  database.run("PRAGMA journal_mode = WAL");
  return database;
}

std::int64_t random_number() {
  std::random_device source;
  return std::uniform_int_distribution(std::numeric_limits<std::int64_t>::min())(source);
}

}  // namespace tmd::journal
