#include "journal/backup.hpp"

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/stat.h>
#include <unistd.h>

#include "journal/audit_table.hpp"
#include "journal/log_file.hpp"

namespace tmd::journal {
namespace {

namespace fs = std::filesystem;

// The files that SQLite keeps beside a database.
constexpr std::array kCompanions{"-wal", "-shm", "-journal"};

void check(int result, std::string_view action, const fs::path& path) {
  if (result >= 0) return;
  const std::string cause = std::generic_category().message(errno);
  throw xa::Problem(fmt::format("could not {} \"{}\": {}", action, path.string(), cause));
}

std::string stamp(xa::Time time) {
  return fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

// A file for its owner alone, which goes with this object unless it has been renamed.
class Draft {
 public:
  explicit Draft(const fs::path& destination) : path_(destination.string() + ".partial-XXXXXX") {
    const int descriptor = ::mkstemp(path_.data());
    check(descriptor, "create", destination);
    ::close(descriptor);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { ::unlink(path()); }

  const char* path() const { return path_.c_str(); }

 private:
  std::string path_;
};

// The commit syncs the whole copy, by when the source's read has ended. Without a write-ahead log,
// the one file is all of it.
void finish_copy(const Draft& draft, const std::string& distrust,
                 const std::function<void(Sqlite&)>& amend = {}) {
  Sqlite copy(draft.path(), Sqlite::Mode::Existing);
  copy.run_script("PRAGMA synchronous = FULL; PRAGMA journal_mode = MEMORY");
  copy.transact([&] {
    copy.run("UPDATE log SET distrust = ?", {distrust});
    if (amend) amend(copy);
  });
}

BackupSummary summarize(Sqlite& log) {
  return {.log = static_cast<xa::LogId>(log.integer("SELECT id FROM log")),
          .unfinished = static_cast<std::uint64_t>(log.integer("SELECT count(*) FROM unfinished"))};
}

BackupSummary examine(Sqlite& log) {
  log.run("PRAGMA integrity_check(1)", {}, [&](const Row& row) {
    if (row.bytes(0) != "ok") throw log.damaged(row.bytes(0));
  });
  BackupSummary summary = summarize(log);
  summary.audit = verify_audit(audit_pages(log));
  return summary;
}

// Another log's backup cannot finish what this log has decided. A damaged log may be replaced.
void refuse_to_strand(const fs::path& log, xa::LogId replacement) {
  BackupSummary present;
  std::int64_t sagas = 0;
  try {
    Sqlite database = read_log_file(log);
    present = summarize(database);
    sagas = database.integer("SELECT count(*) FROM sagas");
  } catch (const xa::Problem&) {
    return;
  }
  if (present.log == replacement || (present.unfinished == 0 && sagas == 0)) return;
  throw xa::Problem(
      "the backup is of another log",
      fmt::format("It is of log {}. The present one, {}, has {} unfinished decisions and {} sagas.",
                  xa::log_name(replacement), xa::log_name(present.log), present.unfinished, sagas),
      "Let tmd finish them first, or restore into an empty data directory.");
}

// Root restores for the daemon's user.
void give_to_owner_of(const fs::path& directory, const fs::path& path) {
  struct stat status {};
  check(::stat(directory.c_str(), &status), "examine", directory);
  if (status.st_uid == ::geteuid()) return;
  check(::lchown(path.c_str(), status.st_uid, status.st_gid), "change the owner of", path);
}

// Links, because until the new log takes its name the old one must stay whole: without its
// write-ahead log it would lack decisions and not know it.
fs::path link_aside(const fs::path& log, xa::Time now) {
  std::vector<fs::path> parts{log};
  for (const char* suffix : kCompanions) parts.emplace_back(log.string() + suffix);
  std::erase_if(parts, [](const fs::path& part) { return !fs::exists(fs::symlink_status(part)); });
  if (parts.empty()) return {};

  std::string folder = log.parent_path() / fmt::format("replaced-{}-XXXXXX", stamp(now));
  check(::mkdtemp(folder.data()) != nullptr ? 0 : -1, "create", folder);
  for (const fs::path& part : parts) fs::create_hard_link(part, folder / part.filename());
  give_to_owner_of(log.parent_path(), folder);
  sync_directory(folder);
  return folder;
}

}  // namespace

BackupSummary back_up(const fs::path& data_dir, const fs::path& file, xa::Time now) {
  if (fs::exists(fs::symlink_status(file))) {
    throw xa::Problem(fmt::format("\"{}\" already exists", file.string()), "",
                      "A backup never overwrites a file. Choose another name.");
  }
  const Draft draft(file);
  read_log_file(data_dir / kLogFileName).copy_to(draft.path());
  finish_copy(draft, "the log is a backup made at " + stamp(now));
  check(::link(draft.path(), file.c_str()), "create", file);  // unlike a rename, it never replaces
  check(::unlink(draft.path()), "remove", draft.path());
  sync_directory(fs::absolute(file).parent_path());

  try {
    Sqlite copy = read_log_file(file);
    return examine(copy);
  } catch (const xa::Problem& problem) {
    throw xa::Problem(fmt::format("backup \"{}\" was written, but is not sound", file.string()),
                      fmt::format("{}\n{}", problem.what(), problem.detail()),
                      "The log itself probably has the same fault. Keep the earlier backups.");
  }
}

BackupSummary restore(const fs::path& file, const fs::path& data_dir, const Restorer& restorer,
                      xa::Time now) {
  Sqlite backup = read_log_file(file);
  BackupSummary summary = examine(backup);

  const DataDirectory directory(data_dir);
  const fs::path log = directory.path() / kLogFileName;
  refuse_to_strand(log, summary.log);
  const Draft draft(log);
  backup.copy_to(draft.path());
  summary.replaced = link_aside(log, now);

  const xa::AuditEntry entry{
      .sequence = summary.audit.length + 1,
      .time = now,
      .actor = restorer.actor,
      .action = "restore",
      .subject = fs::absolute(file),
      .reason = restorer.reason,
      .result = summary.replaced.empty()
                    ? "done: there was no log"
                    : "done: the old log is in " + summary.replaced.filename().string()};
  finish_copy(draft, "the log was restored from a backup at " + stamp(now), [&](Sqlite& copy) {
    append_audit(copy, {&entry, 1});
  });
  summary.audit = {entry.sequence, chain_hash(summary.audit.hash, entry)};
  give_to_owner_of(directory.path(), draft.path());

  // After a crash between these steps, tmd refuses the new file beside the old write-ahead log.
  directory.sync();
  fs::rename(draft.path(), log);
  directory.sync();
  for (const char* suffix : kCompanions) fs::remove(log.string() + suffix);
  directory.sync();
  return summary;
}

}  // namespace tmd::journal
