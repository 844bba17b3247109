// bench/settings.cpp: the same transfer in harder settings, beside the default one.
#include <memory>

#include <tmd/mysql.hpp>
#include <tmd/postgres.hpp>

#include "bench/benchmarks.hpp"
#include "bench/figures.hpp"
#include "bench/methods.hpp"
#include "tests/support/authority.hpp"

namespace tmd::bench {
namespace {

constexpr int kCrowd = 1000;

// On servers of their own: two databases of one server would queue for its log.
Runner four_databases(Arena& arena) {
  const auto annex = std::make_shared<Arena>(arena.disk);
  const Client client(
      arena.start_daemon("", {{"bills", annex->orders.url()}, {"audit", annex->stock.url()}})
          .socket());
  return threads([&arena, annex, client](int number) -> Method {
    return [client, &here = arena.desk(number), &there = annex->desk(number)](int row) {
      Transaction tx = client.begin();
      tx.enlist("orders", here.orders.get());
      tx.enlist("stock", here.stock.get());
      tx.enlist("bills", there.orders.get());
      tx.enlist("audit", there.stock.get());
      for (Desk* desk : {&here, &there}) {
        desk->orders.exec(debit(row));
        desk->stock.exec(credit(row));
      }
      return timed_commit(tx);
    };
  });
}

Runner over_tls(Arena& arena) {
  const auto authority = std::make_shared<test::Authority>();
  const test::Port port;
  const TlsOptions daemon = authority->issue("tmd");
  arena.start_daemon(fmt::format(
      "[tcp]\nlisten = '127.0.0.1:{}'\ncertificate = '{}'\nkey = '{}'\nclient_ca = '{}'\n"
      "applications = ['bench']",
      port.number(), daemon.certificate, daemon.key, daemon.ca));
  const Client client(fmt::format("tls://127.0.0.1:{}", port.number()),
                      {.tls = authority->issue("bench")});
  return [authority, run = through_tmd(arena, client)](const Load& load) { return run(load); };
}

// Each of the crowd is connected, and has a transaction open.
Runner in_a_crowd(Arena& arena) {
  const test::Daemon& daemon = arena.start_daemon("");
  const auto crowd = std::make_shared<std::vector<Transaction>>();
  for (int n = 0; n < kCrowd; ++n) {
    crowd->push_back(Client(daemon.socket()).begin({.timeout = std::chrono::hours(1)}));
  }
  return [crowd, run = through_tmd(arena, Client(daemon.socket()))](const Load& load) {
    return run(load);
  };
}

// By default the log is first pruned long after a benchmark has ended.
Runner while_pruning(Arena& arena) {
  constexpr std::chrono::seconds kUntilPruned{2};
  const Client client(arena.start_daemon("retention_seconds = 1").socket());
  return [kUntilPruned, run = through_tmd(arena, client)](const Load& load) {
    run({load.clients, load.rows, kUntilPruned / 2});
    std::vector<double> commits = run(load);
    std::this_thread::sleep_for(kUntilPruned);
    return commits;
  };
}

}  // namespace

void settings(const Rules& rules) {
  const std::vector contests{kLatency, {"4 clients", Figure::CommitP99, 4}, kThroughput};
  tournament(rules, contests, [](Arena& arena) -> std::vector<Contender> {
    return {{"default", [&] { return through_tmd(arena, Client(arena.daemon().socket())); }, true},
            {"the limit", [&] { return the_limit(arena); }},
            {"four databases", [&] { return four_databases(arena); }},
            {"TCP with TLS", [&] { return over_tls(arena); }},
            {"1,000 more clients", [&] { return in_a_crowd(arena); }},
            {"pruning the log", [&] { return while_pruning(arena); }}};
  });
}

}  // namespace tmd::bench
