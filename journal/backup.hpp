// journal/backup.hpp: copies of the log, and putting one back. Failures throw xa::Problem.
//
// Invariant: a copy distrusts itself before it gets its name. It lacks every later decision, so a
// daemon on it must not read "no record" as "abort", however the file came to be there.
//
// Tested by tests/unit/backup_test.cpp and tests/database/trail.
#pragma once

#include <filesystem>
#include <string>

#include "journal/audit_chain.hpp"
#include "xa/log.hpp"

namespace tmd::journal {

struct BackupSummary {
  xa::LogId log = 0;
  std::uint64_t unfinished = 0;
  AuditHead audit;
  std::filesystem::path replaced;  // the folder to which restore() moved the old log, if any
};

// Copies the log as it is at one moment, also while a daemon writes it. `file` must not exist. A
// copy that proves unsound is kept, since it may be all that there is, and reported.
BackupSummary back_up(const std::filesystem::path& data_dir, const std::filesystem::path& file,
                      xa::Time now);

struct Restorer {
  std::string actor;
  std::string reason;
};

// Changes nothing unless the file is sound and no daemon owns the directory.
BackupSummary restore(const std::filesystem::path& file, const std::filesystem::path& data_dir,
                      const Restorer& restorer, xa::Time now);

}  // namespace tmd::journal
