// tmctl's command line. docs/tmctl.md describes it.
#include <algorithm>
#include <csignal>

#include <CLI/CLI.hpp>

#include "admin-cli/audited_options.hpp"
#include "admin-cli/commands.hpp"
#include "admin-cli/dba_options.hpp"
#include "admin-cli/failure.hpp"
#include "admin-cli/log_commands.hpp"
#include "admin-cli/operate.hpp"
#include "admin-cli/outbox_options.hpp"
#include "admin-cli/reference.hpp"
#include "admin-cli/saga_options.hpp"
#include "xa/messages.hpp"

namespace tmd::cli {
namespace {

constexpr const char* kExitCodes =
    "Exit codes: 0 done, 1 rolled back or refused, 2 bad usage, 3 outcome unknown,\n"
    "4 mixed outcome, 5 no daemon.";

const std::map<std::string, Isolation> kIsolations{{"read-committed", Isolation::ReadCommitted},
                                                   {"repeatable-read", Isolation::RepeatableRead},
                                                   {"serializable", Isolation::Serializable}};

xa::Duration timeout_of(double seconds) {
  const std::chrono::duration<double> timeout(seconds);
  if (seconds > 0 && timeout <= xa::kMaxTimeout) return std::chrono::ceil<xa::Duration>(timeout);
  throw CLI::ValidationError("--timeout must be more than 0 seconds and at most a day");
}

void add_show(CLI::App& app, const GlobalOptions& global) {
  const auto name = std::make_shared<std::string>();
  CLI::App* command = app.add_subcommand("show", "Show one transaction and its branches");
  command->add_option("ID", *name, "A transaction, a branch, or a gid or XID from \"list\"")
      ->required();
  command->callback([&global, name] { show(global, *name); });
}

void add_run(CLI::App& app, const GlobalOptions& global) {
  const auto options = std::make_shared<RunOptions>();
  CLI::App* command =
      app.add_subcommand("run", "Run a SQL script on several databases, atomically");
  command->add_option("FILE", options->file, "The script; standard input if it is - or missing");
  command->add_option("--db", options->databases, "A resource and its URL; repeat it for each")
      ->type_name("NAME=URL")
      ->allow_extra_args(false)
      ->required();
  command
      ->add_option_function<double>(
          "--timeout",
          [options](double value) { options->transaction.timeout = timeout_of(value); },
          "Roll back after this long (default 60)")
      ->type_name("SECONDS");
  command
      ->add_option_function<std::string>(
          "--isolation",
          [options](const std::string& level) {
            options->transaction.isolation = kIsolations.at(level);
          },
          "The default is each database's own")
      ->check(CLI::IsMember(kIsolations));
  command
      ->add_flag("--snapshot", options->snapshot,
                 "Only read, and see each transaction wholly or not at all")
      ->excludes("--isolation");
  command->footer("In the script, a line \"\\on NAME\" picks the database for what follows.");
  command->callback([&global, options] { run(global, *options); });
}

void add_restore_point(CLI::App& app, const GlobalOptions& global) {
  const auto options = std::make_shared<RestorePointOptions>();
  CLI::App* command =
      app.add_subcommand("restore-point", "Mark a point to which all databases can be recovered");
  command->add_option("NAME", options->name, "A name that no earlier one has")->required();
  command->add_option("--resource", options->resources, "Only this one; repeat it for each")
      ->type_name("NAME")
      ->allow_extra_args(false);
  command->add_option("--reason", options->reason, "Why, for the audit trail");
  command->callback([&global, options] { restore_point(global, *options); });
}

void add_resolve(CLI::App& app, const GlobalOptions& global, Verb verb, const char* name,
                 const char* purpose) {
  const auto options = std::make_shared<OperateOptions>();
  CLI::App* command = add_audited(app, name, purpose, *options);
  command
      ->add_option("ID", options->target, "A transaction, a branch, or a gid or XID from \"list\"")
      ->required();
  command->add_flag("--force", options->force, "Go beyond what the log and the evidence imply");
  command->add_option("--resource", options->resource, "Where, if several list that gid or XID")
      ->type_name("NAME");
  command->callback([&global, verb, options] { resolve(global, verb, *options); });
}

void add_accept(CLI::App& app, const GlobalOptions& global) {
  const auto options = std::make_shared<OperateOptions>();
  CLI::App* command = add_audited(
      app, "accept", "Accept a restored or replaced database, or a restored log", *options);
  CLI::Option* resource =
      command->add_option("RESOURCE", options->target, "The database to accept");
  const CLI::Option* log =
      command->add_flag("--log")->description("Accept the log")->excludes(resource);
  command->add_flag("--force", options->force,
                    "Even a log that was moved away, or has half arrived");
  command->callback([&global, options, log] {
    if (options->target.empty() && !*log) throw CLI::RequiredError("RESOURCE or --log");
    accept(global, *options);
  });
}

void add_drain(CLI::App& app, const GlobalOptions& global) {
  const auto options = std::make_shared<OperateOptions>();
  const auto wait = std::make_shared<unsigned>(120);
  CLI::App* command = add_audited(
      app, "drain", "Keep new transactions off a resource, and wait for the rest", *options);
  command->add_option("RESOURCE", options->target, "The resource")->required();
  command->add_option("--wait", *wait, "How long to wait")
      ->type_name("SECONDS")
      ->capture_default_str();
  const CLI::Option* undo =
      command->add_flag("--undo")->description("Let transactions use it again");
  command->callback([&global, options, wait, undo] {
    if (*undo) return undrain(global, *options);
    drain(global, *options, std::chrono::seconds(*wait));
  });
}

void add_log_place(CLI::App& command, LogPlace& place) {
  CLI::Option* data_dir =
      command.add_option("--data-dir", place.data_dir, "The log's folder")->type_name("DIR");
  command.add_option("--config", place.config, "The daemon's config, which names that folder")
      ->type_name("FILE")
      ->excludes(data_dir);
}

// An empty one, as from a script's unset variable, must not pass for no head at all.
std::string check_hash(const std::string& text) {
  const bool hex = text.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
  return hex && text.size() == 64 ? "" : "a head is 64 hexadecimal digits";
}

void add_audit(CLI::App& app, const GlobalOptions& global) {
  const auto options = std::make_shared<AuditOptions>();
  CLI::App* command = app.add_subcommand("audit", "Print or verify the audit trail");
  CLI::Option* verify =
      command->add_flag("--verify", options->verify, "Check the whole trail, and print its head");
  command->add_option("--head", options->head, "An earlier head that the trail must include")
      ->type_name("HASH")
      ->check(check_hash)
      ->needs(verify);
  const auto filter = [&](const char* name, const char* type, std::string& value,
                          const char* help) {
    command->add_option(name, value, help)->type_name(type)->excludes(verify);
  };
  filter("--since", "TIME", options->since, "Only entries from this time on");
  filter("--until", "TIME", options->until, "Only entries before this time");
  filter("--actor", "TEXT", options->actor, "Only entries whose actor contains this");
  filter("--action", "NAME", options->action, "Only entries with this action");
  filter("--subject", "TEXT", options->subject, "Only entries whose subject contains this");
  command->add_flag("--csv", options->csv, "Print CSV, for spreadsheets")->excludes(verify);
  add_log_place(*command, options->place);
  command->add_option("--backup", options->backup, "Read the trail in a backup")
      ->type_name("FILE")
      ->excludes("--data-dir", "--config");
  command->footer(
      "A time is in UTC, like \"2031-04-05 06:07\", or an age, like 90s, 15m, 2h or 7d.\n"
      "With --data-dir, --config or --backup, no daemon is needed.");
  command->callback([&global, options] { audit(global, *options); });
}

void add_backup(CLI::App& app, const GlobalOptions& global) {
  const auto options = std::make_shared<BackupOptions>();
  CLI::App* command = app.add_subcommand("backup", "Copy the log, also while tmd runs");
  command->add_option("FILE", options->file, "The copy, which must not exist yet")->required();
  add_log_place(*command, options->place);
  command->callback([&global, options] { backup(global, *options); });
}

void add_restore(CLI::App& app, const GlobalOptions& global) {
  const auto options = std::make_shared<BackupOptions>();
  CLI::App* command = app.add_subcommand("restore", "Replace a stopped daemon's log by a backup");
  command->add_option("FILE", options->file, "The backup")->required();
  command->add_option("--reason", options->reason, "Why, for the audit trail")->required();
  add_log_place(*command, options->place);
  command->callback([&global, options] { restore(global, *options); });
}

void add_migrate(CLI::App& app, const GlobalOptions& global) {
  const auto options = std::make_shared<MigrateOptions>();
  CLI::App* command =
      app.add_subcommand("migrate", "Move the log of stopped daemons to etcd, or back");
  command
      ->add_option_function<std::string>(
          "--to", [options](const std::string& place) { options->to_etcd = place == "etcd"; },
          "Where the log goes")
      ->check(CLI::IsMember({"etcd", "sqlite"}))
      ->required();
  command->add_option("--config", options->config, "A config that names etcd and data_dir")
      ->type_name("FILE")
      ->required();
  command->add_option("--reason", options->reason, "Why, for the audit trail")->required();
  command->callback([&global, options] { migrate(global, *options); });
}

void add_handover(CLI::App& app, const GlobalOptions& global) {
  const auto options = std::make_shared<OperateOptions>();
  add_audited(app, "handover", "Let a standby take over from the leader", *options)
      ->callback([&global, options] { hand_over(global, *options); });
}

void add_tls_options(CLI::App& app, TlsOptions& tls) {
  const auto add = [&](const char* name, std::string& file, const char* variable,
                       const char* help) {
    app.add_option(name, file, help)->type_name("FILE")->envname(variable);
  };
  add("--tls-ca", tls.ca, "TMD_TLS_CA", "For tls://: who signed the daemon's certificate");
  add("--tls-cert", tls.certificate, "TMD_TLS_CERT", "For tls://: your certificate");
  add("--tls-key", tls.key, "TMD_TLS_KEY", "For tls://: its key");
}

void dispatch(std::vector<std::string> arguments) {
  GlobalOptions global;
  CLI::App app("Runs and inspects the transactions of a tmd daemon.", kApplication);
  app.fallthrough()->require_subcommand(0, 1)->footer(kExitCodes);
  app.set_version_flag("--version", "tmctl " TMD_VERSION);
  app.add_option("--socket", global.socket,
                 "The daemon's socket, tls://HOST:PORT, or a list with commas")
      ->type_name("PATH")
      ->envname("TMD_SOCKET")
      ->capture_default_str();
  add_tls_options(app, global.client.tls);
  app.add_flag("--json", global.json, "Print one line of JSON, for scripts");

  app.add_subcommand("status", "Show the daemon, its log and its resources")->callback([&] {
    status(global);
  });
  app.add_subcommand("list", "List unfinished transactions and unclaimed branches")->callback([&] {
    list(global);
  });
  add_show(app, global);
  add_dba_commands(app, global);
  add_run(app, global);
  add_resolve(app, global, Verb::Commit, "commit", "Commit a stuck transaction or branch");
  add_resolve(app, global, Verb::Abort, "abort", "Roll back a transaction or branch");
  add_resolve(app, global, Verb::Forget, "forget", "Take a repaired or hopeless one off the list");
  app.add_subcommand("recover", "Scan every database and retry every branch now")->callback([&] {
    recover(global);
  });
  add_accept(app, global);
  add_drain(app, global);
  add_handover(app, global);
  add_saga(app, global);
  add_outbox(app, global);
  add_audit(app, global);
  add_backup(app, global);
  add_restore(app, global);
  add_restore_point(app, global);
  add_migrate(app, global);

  if (print_reference(app, arguments)) return;
  try {
    std::ranges::reverse(arguments);  // as CLI11 wants them
    app.parse(arguments);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command");
  } catch (const CLI::Success& request) {  // for help or the version
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw Failure(Exit::Usage, xa::Problem(error.what(), "", "See \"tmctl --help\"."));
  }
}

}  // namespace
}  // namespace tmd::cli

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);  // a closed pipe must not hide that a script was committed
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  try {
    tmd::cli::dispatch(arguments);
    return 0;
  } catch (const tmd::cli::Verdict& verdict) {
    return static_cast<int>(verdict.exit);
  } catch (const std::exception&) {
    const tmd::cli::Failure failure = tmd::cli::current_failure();
    const bool json = std::ranges::count(arguments, "--json") > 0;  // also if parsing failed
    tmd::cli::report(failure, json, arguments);
    return static_cast<int>(failure.exit());
  }
}
