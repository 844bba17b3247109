// bench/main.cpp: the command line of scripts/bench.
#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "bench/benchmarks.hpp"

int main(int argc, char** argv) try {
  namespace bench = tmd::bench;
  bench::Rules rules;
  int transactions = 1'000'000;
  bool on_databases = false;
  int samples = 100;
  int failovers = 20;
  int seconds = 60;
  int retention = 5;
  std::vector<int> sizes{1000, 10'000};

  CLI::App app("Measures tmd on throw-away database servers.", "scripts/bench");
  app.require_subcommand(1);
  app.option_defaults()->always_capture_default();
  const CLI::Range positive(1, 100'000);

  const std::map<std::string, bench::Disk> disks{{"local", bench::Disk::Local},
                                                 {"slow", bench::Disk::Slow}};
  const auto tournament = [&](const char* name, auto* benchmark, const char* description) {
    CLI::App* command = app.add_subcommand(name, description);
    command->add_option("--rounds", rules.rounds, "Turns of each contender")->check(positive);
    command->add_option("--slice-ms", rules.slice_ms, "The length of a turn")->check(positive);
    command->add_option("--disk", rules.disks, "The slow one adds 1 ms to each sync")
        ->transform(CLI::CheckedTransformer(disks));
    command->add_option("--contenders", rules.contenders, "Picks rows, by a regular expression");
    command->add_option("--contests", rules.contests, "Picks tables, likewise");
    command->callback([&rules, benchmark] { benchmark(rules); });
  };
  tournament("transfer", bench::transfer, "Each commit path, beside Bitronix and the limit");
  tournament("one-database", bench::one_database, "One-phase commits, beside plain ones");
  tournament("settings", bench::settings, "Four databases, TLS, many clients, and pruning");
  tournament("interfaces", bench::interfaces, "Each driver and language, beside bare C++");
  tournament("replication", bench::replication, "The log in etcd, beside SQLite");
  tournament("alone", bench::alone, "tmd and Bitronix on resources that do nothing");
  tournament("deadlock-search", bench::deadlock_search, "What looking for deadlocks costs");
  tournament("sagas", bench::sagas, "Sagas of two SQL steps, beside the same work without tmd");

  int waiting = 100'000;
  CLI::App* backlog = app.add_subcommand("waiting-sagas", "Their memory, and a restart");
  backlog->add_option("--sagas", waiting, "How many")->check(CLI::Range(1, 1'000'000));
  backlog->callback([&] { bench::waiting_sagas(waiting); });

  CLI::App* deadlocks = app.add_subcommand("deadlocks", "How soon a deadlock is broken");
  deadlocks->add_option("--samples", samples, "How many")->check(positive);
  deadlocks->callback([&] { bench::deadlocks(samples); });

  int pauses = 500;
  CLI::App* snapshots = app.add_subcommand("snapshots", "How long a snapshot holds up 16 writers");
  snapshots->add_option("--samples", pauses, "How many")->check(positive);
  snapshots->callback([&] { bench::snapshots(rules, pauses); });

  CLI::App* memory = app.add_subcommand("memory", "The daemon's size over a long run");
  memory->add_option("--transactions", transactions, "How many")->check(CLI::PositiveNumber);
  memory->add_flag("--databases", on_databases, "On real databases, which takes far longer");
  memory->callback([&] { bench::memory(transactions, on_databases); });

  CLI::App* takeover = app.add_subcommand("takeover", "From a client's death to free locks");
  takeover->add_option("--samples", samples, "Clients to kill at each step")->check(positive);
  takeover->callback([&] { bench::takeover(samples); });

  CLI::App* failover = app.add_subcommand("failover", "From the leader's death to new commits");
  failover->add_option("--samples", failovers, "Leaders to kill")->check(positive);
  failover->callback([&] { bench::failover(failovers); });

  CLI::App* storage = app.add_subcommand("etcd-storage", "etcd's size under a steady load");
  storage->add_option("--seconds", seconds, "How long the load lasts")->check(positive);
  storage->add_option("--retention", retention, "retention_seconds")->check(positive);
  storage->callback([&] { bench::etcd_storage(seconds, retention); });

  CLI::App* restart = app.add_subcommand("restart", "From the daemon's start to nothing in doubt");
  restart->add_option("--transactions", sizes, "How many are in doubt")->check(positive);
  restart->callback([&] { bench::restart(sizes); });

  std::string part;
  CLI::App* scale = app.add_subcommand("scale", "tmctl and the daemon with much of everything");
  scale->add_option("--part", part, "Only this one")
      ->check(CLI::IsMember({"transactions", "audit", "resources", "scripts"}));
  scale->callback([&] { bench::scale(part); });

  int messages = 100'000;
  int drains = 3;
  std::string routes;
  CLI::App* drain = app.add_subcommand("outbox-drain", "How fast a backlog of messages goes");
  drain->add_option("--messages", messages, "In the backlog")->check(CLI::Range(1000, 100'000'000));
  drain->add_option("--rounds", drains, "Backlogs for each row")->check(positive);
  drain->add_option("--contenders", routes, "Picks rows, by a regular expression");
  drain->callback([&] { bench::outbox_drain(messages, drains, routes); });

  int letters = 300;
  CLI::App* latency = app.add_subcommand("outbox-latency", "From a commit to its delivery");
  latency->add_option("--samples", letters, "Messages on each route")->check(positive);
  latency->callback([&] { bench::outbox_latency(letters); });

  std::signal(SIGPIPE, SIG_IGN);  // a contender that dies is reported
  CLI11_PARSE(app, argc, argv);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "ERROR:  " << error.what() << '\n';
  return 1;
}
