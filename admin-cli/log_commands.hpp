// admin-cli/log_commands.hpp: the commands that read or replace the log itself. docs/audit.md
// describes them.
#pragma once

#include <filesystem>
#include <string>

#include "admin-cli/commands.hpp"

namespace tmd::cli {

// Where the log is on this machine. At most one of them is set.
struct LogPlace {
  std::string data_dir;
  std::string config;

  bool given() const { return !data_dir.empty() || !config.empty(); }
};

// Of a config it reads that one key, and no password file. Throws unless the place is given.
std::filesystem::path data_dir_of(const LogPlace& place);

struct AuditOptions {
  LogPlace place;  // without this or a backup, the daemon is asked
  std::string backup;

  std::string since;
  std::string until;
  std::string actor;
  std::string action;
  std::string subject;
  bool csv = false;

  bool verify = false;
  std::string head;
};

void audit(const GlobalOptions& global, const AuditOptions& options);

struct BackupOptions {
  LogPlace place;
  std::string file;
  std::string reason;  // of a restore
};

void backup(const GlobalOptions& global, const BackupOptions& options);
void restore(const GlobalOptions& global, const BackupOptions& options);

struct MigrateOptions {
  std::string config;  // names both etcd and data_dir
  bool to_etcd = true;
  std::string reason;
};

void migrate(const GlobalOptions& global, const MigrateOptions& options);

}  // namespace tmd::cli
