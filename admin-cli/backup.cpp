// tmctl backup, restore and migrate. They work on the log itself, and never ask the daemon.
#include "journal/backup.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "admin-cli/log_commands.hpp"
#include "admin-cli/operate.hpp"
#include "admin-cli/output.hpp"
#include "admin-cli/progress.hpp"
#include "admin-cli/tmctl.pb.h"
#include "admin-cli/utf8.hpp"
#include "journal/etcd/election.hpp"
#include "journal/etcd/log.hpp"
#include "journal/move.hpp"
#include "journal/sqlite_log.hpp"
#include "tmd/config.hpp"

namespace tmd::cli {
namespace {

// It also bounds each request, and etcd is slow to begin a long range.
constexpr std::chrono::seconds kLeaseForMoving{10};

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

// The daemon could not open the files that another user would make.
void require_owner_of(const std::filesystem::path& data_dir) {
  struct stat status {};
  if (::stat(data_dir.c_str(), &status) != 0 || status.st_uid == ::geteuid()) return;
  throw xa::Problem(fmt::format("\"{}\" belongs to another user", data_dir.string()), "",
                    "Run this command as the daemon's user, for example with \"sudo -u tmd\".");
}

etcd::Lease sole_mandate(const etcd::Election& election) {
  const etcd::View view = election.first_view();
  if (!view.trouble.empty()) throw xa::Problem(view.trouble);
  if (view.mandate && view.members.size() == 1) return *view.mandate;
  throw xa::Problem("daemons of the group are running",
                    "One that was killed counts until its lease has expired.",
                    "Stop them all first. \"tmctl status\" lists them.");
}

}  // namespace

void backup(const GlobalOptions& global, const BackupOptions& options) {
  const auto copy = [&] {
    return journal::back_up(data_dir_of(options.place), options.file, wall_time());
  };
  print_summary(global, with_progress("copying and checking the log", copy),
                "The backup is complete.\n");
}

void restore(const GlobalOptions& global, const BackupOptions& options) {
  check_texts({.reason = options.reason});
  const auto copy = [&] {
    return journal::restore(options.file, data_dir_of(options.place), {os_user(), options.reason},
                            wall_time());
  };
  print_summary(global, with_progress("checking and copying the backup", copy),
                "The log is restored. Start tmd; it decides nothing until you run\n"
                "  tmctl accept --log --reason TEXT\n");
}

void migrate(const GlobalOptions& global, const MigrateOptions& options) {
  check_texts({.reason = options.reason});
  const daemon::Config config = daemon::load_config(options.config);
  if (!config.etcd) {
    throw Failure(Exit::Usage,
                  xa::Problem(fmt::format("\"{}\" does not set etcd", options.config), "",
                              "The config must name both places, whichever way the log goes."));
  }
  require_owner_of(config.data_dir);
  journal::SqliteLog local(config.data_dir);
  etcd::Options place = *config.etcd;
  place.lease = std::max(place.lease, kLeaseForMoving);
  etcd::Cluster cluster(place);
  const etcd::Election election(cluster, {"tmctl migrate", TMD_VERSION});
  etcd::EtcdLog shared(cluster, sole_mandate(election));

  const journal::Home folder{local, config.data_dir};
  const journal::Home prefix{shared, "etcd at " + config.etcd->prefix};
  const auto move = [&] {
    return journal::move_log(options.to_etcd ? folder : prefix, options.to_etcd ? prefix : folder,
                             {os_user(), options.reason}, wall_time());
  };
  print_summary(global, with_progress("moving the log", move),
                options.to_etcd
                    ? "The log is in etcd. Start the daemons.\n"
                    : "The log is in data_dir. Take the etcd keys out of the config, and "
                      "start one daemon.\n");
}

}  // namespace tmd::cli
