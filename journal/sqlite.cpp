#include "journal/sqlite.hpp"

#include <cerrno>
#include <optional>
#include <system_error>

#include <fmt/format.h>
#include <sqlite3.h>

#include "xa/messages.hpp"

namespace tmd::journal {
namespace {

constexpr int kBusyTimeoutMs = 2000;
constexpr int kCheckpointPages = 1000;

// SQLite would store a null pointer as NULL.
const char* data_of(std::string_view text) { return text.empty() ? "" : text.data(); }

int bind(sqlite3_stmt* statement, int index, const Value& value) {
  return std::visit(
      xa::Match{
          [&](std::monostate) { return sqlite3_bind_null(statement, index); },
          [&](std::int64_t number) { return sqlite3_bind_int64(statement, index, number); },
          [&](std::string_view text) {
            return sqlite3_bind_text64(statement, index, data_of(text), text.size(), SQLITE_STATIC,
                                       SQLITE_UTF8);
          },
          [&](Blob blob) {
            return sqlite3_bind_blob64(statement, index, data_of(blob.bytes), blob.bytes.size(),
                                       SQLITE_STATIC);
          },
      },
      value);
}

// Whether no other connection is reading from the WAL. Each reader holds one of four locks in the
// WAL's index: see "WAL Locks" in SQLite's "WAL-mode File Format".
bool has_no_readers(sqlite3* connection) {
  constexpr int kFirstReadLock = 4;
  constexpr int kReadLocks = 4;
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, &file);
  const auto apply = [&](int action) {
    return file->pMethods->xShmLock(file, kFirstReadLock, kReadLocks,
                                    action | SQLITE_SHM_EXCLUSIVE) == SQLITE_OK;
  };
  return apply(SQLITE_SHM_LOCK) && apply(SQLITE_SHM_UNLOCK);
}

// Like SQLite's automatic checkpoint, but never a partial one, which a reader would cause. That
// counts pages as copied without syncing them, so a later failed sync would lose them for good.
// A whole checkpoint that fails is done again from its start, after the next commit.
int after_commit(void* /*unused*/, sqlite3* connection, const char* name, int wal_pages) {
  if (wal_pages >= kCheckpointPages && has_no_readers(connection)) {
    sqlite3_wal_checkpoint(connection, name);
  }
  return SQLITE_OK;
}

}  // namespace

bool Row::is_null(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

std::int64_t Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string Row::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return data ? std::string(data, sqlite3_column_bytes(statement_, column)) : std::string();
}

void Sqlite::Release::operator()(sqlite3* connection) const { sqlite3_close(connection); }
void Sqlite::Release::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Sqlite::Sqlite(std::filesystem::path file, Mode mode) : file_(std::move(file)) {
  const int flags = SQLITE_OPEN_NOMUTEX | (mode == Mode::Create ? SQLITE_OPEN_CREATE : 0) |
                    (mode == Mode::ReadOnly ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE);
  sqlite3* connection = nullptr;
  // SQLite would take a relative name that starts with "file:" for a URI.
  const int result =
      sqlite3_open_v2(std::filesystem::absolute(file_).c_str(), &connection, flags, nullptr);
  connection_.reset(connection);
  check(result);
  check(sqlite3_busy_timeout(connection, kBusyTimeoutMs));
  sqlite3_wal_hook(connection, after_commit, nullptr);
}

void Sqlite::run(std::string_view sql, std::initializer_list<Value> values,
                 const std::function<void(const Row&)>& each_row) {
  const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_reset)> statement(prepared(sql),
                                                                          sqlite3_reset);
  int index = 0;
  for (const Value& value : values) check(bind(statement.get(), ++index, value));
  errno = 0;
  int result = SQLITE_OK;
  while ((result = sqlite3_step(statement.get())) == SQLITE_ROW) {
    if (each_row) each_row(Row(statement.get()));
  }
  if (result != SQLITE_DONE) check(result);
}

std::int64_t Sqlite::integer(std::string_view sql) {
  std::optional<std::int64_t> value;
  run(sql, {}, [&](const Row& row) { value = row.integer(0); });
  if (!value) throw damaged(fmt::format("\"{}\" finds no row.", sql));
  return *value;
}

void Sqlite::run_script(const std::string& sql) {
  errno = 0;
  check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Sqlite::transact(const std::function<void()>& body) {
  run("BEGIN IMMEDIATE");
  try {
    body();
    run("COMMIT");
  } catch (...) {
    // After some errors SQLite has rolled back already, and this fails harmlessly.
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }

  // A write to a deleted file succeeds, and no restart will find it.
  int moved = 0;
  check(sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved));
  if (moved != 0) {
    throw xa::LogError(
        fmt::format("decision log \"{}\" was moved or deleted while in use", file_.string()), "",
        "If it was moved, move it back.");
  }
}

void Sqlite::checkpoint() {
  errno = 0;
  check(sqlite3_wal_checkpoint_v2(connection_.get(), "main", SQLITE_CHECKPOINT_TRUNCATE, nullptr,
                                  nullptr));
}

void Sqlite::copy_to(const std::filesystem::path& file) {
  Sqlite copy(file, Mode::Existing);
  copy.run_script("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF");
  sqlite3_backup* backup =
      sqlite3_backup_init(copy.connection_.get(), "main", connection_.get(), "main");
  if (backup == nullptr) copy.check(sqlite3_errcode(copy.connection_.get()));

  // In one step, because each write between two steps would start it again.
  const int result = sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  if (result != SQLITE_DONE) copy.check(result);
}

xa::LogError Sqlite::damaged(const std::string& detail) const {
  return xa::LogError(
      fmt::format("decision log \"{}\" is damaged", file_.string()), detail,
      "Keep the file: it may hold the outcome of branches that are still prepared.");
}

sqlite3_stmt* Sqlite::prepared(std::string_view sql) {
  if (const auto known = statements_.find(sql); known != statements_.end()) {
    return known->second.get();
  }
  sqlite3_stmt* statement = nullptr;
  errno = 0;
  check(sqlite3_prepare_v3(connection_.get(), sql.data(), static_cast<int>(sql.size()),
                           SQLITE_PREPARE_PERSISTENT, &statement, nullptr));
  statements_[std::string(sql)].reset(statement);
  return statement;
}

void Sqlite::check(int result) const {
  if (result == SQLITE_OK) return;
  const int system_error = errno;  // sqlite3_system_errno() is not set by a failed COMMIT
  const std::string report =
      fmt::format("SQLite reports: {} (code {}).", sqlite3_errmsg(connection_.get()),
                  sqlite3_extended_errcode(connection_.get()));
  const auto failure = [&](std::string_view cause, const char* hint) {
    return xa::LogError(fmt::format("could not use decision log \"{}\": {}", file_.string(), cause),
                        report, hint);
  };
  switch (result) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB: throw damaged(report);
    case SQLITE_FULL: throw failure("the disk is full", "Free some space on that file system.");
    case SQLITE_BUSY:
      throw failure("another program has a transaction open on it",
                    "End that transaction. It may be in a sqlite3 shell or a backup.");
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
      throw failure(system_error != 0 ? std::generic_category().message(system_error)
                                      : sqlite3_errstr(result),
                    "Check the disk, its free space and the file's permissions.");
    default: throw failure(sqlite3_errmsg(connection_.get()), "");
  }
}

}  // namespace tmd::journal
