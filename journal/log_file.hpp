// journal/log_file.hpp: the decision log's file: its format, its creation and its settings.
//
// Invariant: the file gets its name only once it is complete and durable. So a file of that name
// that is not a log, even an empty one, is damage, and is never written to or replaced.
#pragma once

#include "journal/data_directory.hpp"
#include "journal/sqlite.hpp"

namespace tmd::journal {

inline constexpr const char* kLogFileName = "decisions.db";
inline constexpr int kFormatVersion = 1;

// Opens the directory's log, which it creates with a random id if there is none.
Sqlite open_log_file(const DataDirectory& directory);

// Opens a log or a backup for reading, whether or not a daemon is using it.
Sqlite read_log_file(const std::filesystem::path& file);

// All 64 bits are random.
std::int64_t random_number();

}  // namespace tmd::journal
