// bench/transfer.cpp: the contenders side by side, on this machine's disk and on a slower one.
//
// A machine's speed drifts, so they take turns in short rounds. Each ratio is taken within a round,
// and the table has the median over the rounds.
#include <cstdio>
#include <map>

#include "bench/benchmarks.hpp"
#include "bench/contenders.hpp"
#include "bench/figures.hpp"
#include "tests/support/daemon.hpp"

namespace tmd::bench {
namespace {

namespace fs = std::filesystem;

struct Case {
  const char* title;
  Load load;
  double Measurement::*figure;
  int decimals;
};

using Rounds = std::map<std::string, std::vector<double>>;  // by contender

test::Address create_accounts(const test::Server& server) {
  test::Address database = server.create_database("bench");
  const auto session = test::connect(database);
  session->exec("CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT NOT NULL)");
  std::string rows;
  for (int id = 1; id <= kRows; ++id) rows += fmt::format(",({}, 0)", id);
  session->exec("INSERT INTO accounts VALUES " + rows.substr(1));
  session->exec(database.dialect == Dialect::MySQL ? "ANALYZE TABLE accounts"
                                                   : "VACUUM ANALYZE accounts");
  return database;
}

// A server that syncs in another way, such as with O_DSYNC, would slip past the shim.
void require_slow_commits(const test::Address& database) {
  const auto session = test::connect(database);
  for (int row = 1; row <= 100; ++row) {
    const auto start = Clock::now();
    session->exec(fmt::format("UPDATE accounts SET balance = balance + 1 WHERE id = {}", row));
    if (milliseconds_since(start) < 1) {
      throw std::runtime_error("a server committed in under 1 ms, so its syncs are not slowed");
    }
  }
}

Rounds compete(const std::vector<Contender>& field, const Case& contest, int rounds) {
  Rounds figures;
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < field.size(); ++turn) {
      const Contender& contender = field[round % 2 == 0 ? turn : field.size() - 1 - turn];
      figures[contender.name].push_back(contender.run(contest.load).*contest.figure);
    }
  }
  return figures;
}

double median_ratio(std::vector<double> figures, const std::vector<double>& yardstick) {
  for (std::size_t round = 0; round < figures.size(); ++round) figures[round] /= yardstick[round];
  return median(figures);
}

void print_table(const Arena& arena, const std::vector<Case>& cases, int rounds) {
  const std::vector<Contender> field = contenders(arena);
  std::vector<Rounds> results;
  std::string titles = "| Contender | Ratios to |";
  std::string rule = "|---|---|";
  for (const Case& contest : cases) {
    results.push_back(compete(field, contest, rounds));
    titles += fmt::format(" {} | Ratio |", contest.title);
    rule += "--:|--:|";
  }
  fmt::print("{}\n{}\n", titles, rule);
  for (const Contender& contender : field) {
    fmt::print("| {} | {} |", contender.name, contender.yardstick);
    for (std::size_t n = 0; n < cases.size(); ++n) {
      const std::vector<double>& figures = results[n].at(contender.name);
      fmt::print(" {:.{}f} | {:.2f} |", median(figures), cases[n].decimals,
                 median_ratio(figures, results[n].at(contender.yardstick)));
    }
    fmt::print("\n");
  }
  std::fflush(stdout);
}

void run_on_disk(const test::Environment& environment, const std::vector<Case>& cases, int rounds) {
  const test::PostgresServer postgres({{"--wal_sync_method=fdatasync"}, environment});
  const test::MysqlServer mysql({.environment = environment});
  const test::Address orders = create_accounts(postgres);
  const test::Address stock = create_accounts(mysql);
  if (!environment.empty()) {
    require_slow_commits(orders);
    require_slow_commits(stock);
  }

  std::vector<test::DaemonResource> resources{{"orders", orders.url()}, {"stock", stock.url()}};
  test::Daemon classic({resources, "overlap = false", environment});
  resources.push_back({"orders_last", orders.url(), "prepare = false"});
  resources.push_back({"stock_last", stock.url(), "prepare = false"});
  test::Daemon overlapped({resources, "", environment});
  classic.start();
  overlapped.start();

  print_setting(postgres, mysql);
  fmt::print("Medians of {} rounds of {} ms.\n\n", rounds, cases.front().load.length.count());
  print_table({orders, stock, overlapped.socket(), classic.socket()}, cases, rounds);
}

}  // namespace

void transfer(int rounds, int slice_ms) {
  const std::chrono::milliseconds slice(slice_ms);
  const std::vector<Case> cases{
      {"1 client, commit p50 in ms", {1, kRows, slice}, &Measurement::commit_ms, 2},
      {"8 clients on one row, tps", {8, 1, slice}, &Measurement::per_second, 0},
      {"32 clients, tps", {32, kRows, slice}, &Measurement::per_second, 0}};
  fmt::print(
      "\"The limit\" prepares in parallel and commits in parallel, with no log and no daemon.\n"
      "\"One plain commit\" and \"one-phase\" use PostgreSQL alone.\n\n## This machine's disk\n\n");
  run_on_disk({}, cases, rounds);

  // The servers may run as "nobody", who cannot read every build folder.
  const test::TempDir folder;
  const fs::path shim = folder / "slow_sync.so";
  fs::copy_file(TMD_SLOW_SYNC, shim);
  fs::permissions(folder.path(), fs::perms::others_exec, fs::perm_options::add);
  fs::permissions(shim, fs::perms::others_read, fs::perm_options::add);
  fmt::print("\n## With 1 ms added to each fsync, fdatasync and msync of every process\n\n");
  run_on_disk({{"LD_PRELOAD", shim}}, cases, rounds);
}

}  // namespace tmd::bench
