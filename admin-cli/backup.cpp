// tmctl backup and restore. They work on the data directory, and never ask the daemon.
#include "journal/backup.hpp"

#include <fmt/core.h>

#include "admin-cli/log_commands.hpp"
#include "admin-cli/operate.hpp"
#include "admin-cli/output.hpp"
#include "admin-cli/tmctl.pb.h"
#include "admin-cli/utf8.hpp"

namespace tmd::cli {
namespace {

xa::Time now() { return std::chrono::floor<xa::Duration>(std::chrono::system_clock::now()); }

void print_summary(const GlobalOptions& global, const journal::BackupSummary& summary,
                   const char* conclusion) {
  if (global.json) {
    wire::BackupResult result;
    result.set_log(xa::log_name(summary.log));
    result.set_unfinished(summary.unfinished);
    result.mutable_audit()->set_length(summary.audit.length);
    result.mutable_audit()->set_hash(summary.audit.hash);
    result.set_replaced(as_utf8(summary.replaced.string()));
    return print(to_json(result));
  }
  Table table{{"log", xa::log_name(summary.log)},
              {"unfinished", std::to_string(summary.unfinished)},
              {"audit entries", std::to_string(summary.audit.length)}};
  if (summary.audit.length > 0) table.push_back({"audit head", summary.audit.hash});
  if (!summary.replaced.empty()) table.push_back({"old log", summary.replaced});
  print(to_text(table) + conclusion);
}

}  // namespace

void backup(const GlobalOptions& global, const BackupOptions& options) {
  print_summary(global, journal::back_up(data_dir_of(options.place), options.file, now()),
                "The backup is complete.\n");
}

void restore(const GlobalOptions& global, const BackupOptions& options) {
  check_texts({.reason = options.reason});
  print_summary(global,
                journal::restore(options.file, data_dir_of(options.place),
                                 {os_user(), options.reason}, now()),
                "The log is restored. Start tmd; it decides nothing until you run\n"
                "  tmctl accept --log --reason TEXT\n");
}

}  // namespace tmd::cli
