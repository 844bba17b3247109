// bench/replication.cpp: what a log in etcd costs in time and space, and how long a failover takes.
// All use three members with etcd's default timing, and tmd's default lease.
#include <random>

#include "bench/benchmarks.hpp"
#include "bench/figures.hpp"
#include "bench/methods.hpp"
#include "tests/support/etcd.hpp"
#include "tests/support/group.hpp"
#include "tests/support/teller.hpp"

namespace tmd::bench {
namespace {

constexpr int kReplicas = 3;

// Go makes its own system calls, so the shim that slows the other servers would miss etcd's.
test::EtcdOptions etcd_on(Disk disk) {
  test::EtcdOptions options{.members = kReplicas, .hasty = false};
  if (disk == Disk::Slow) {
    options.wrapper = {"strace",
                       "--follow-forks",
                       "--seccomp-bpf",
                       "--output=/dev/null",
                       "--trace=fsync,fdatasync",
                       "--inject=fsync,fdatasync:delay_enter=1000",
                       "setpriv",
                       "--pdeathsig=KILL"};
  }
  return options;
}

struct Recovery {
  double finished = 0;
  double flowing = 0;
};

// The client dies with the leader, so only the next leader can finish its branches.
Recovery kill_leader(test::Group& group, const test::Bank& bank, const Client& client) {
  using namespace test;
  Daemon& leader = group.leader();
  Teller teller(bank);
  teller.transfer(client, {2});
  ForkedTransfer doomed(bank, group.addresses(), {after("XA PREPARE", pause_self)});
  if (!eventually([&] { return doomed.paused() && bank.prepared().size() == 2; })) {
    throw std::runtime_error("a transfer did not prepare");
  }
  // So that the kill falls anywhere between two renewals, and two of etcd's looks at the leases.
  std::this_thread::sleep_for(std::chrono::milliseconds(std::random_device{}() % 500));

  const auto start = Clock::now();
  leader.kill();
  doomed.kill();
  Recovery recovery;
  teller.transfer(client, {2});
  recovery.flowing = milliseconds_since(start);
  if (!eventually([&] { return bank.prepared().empty(); })) {
    throw std::runtime_error("branches stay prepared");
  }
  recovery.finished = milliseconds_since(start);
  if (!in_ledger(bank.stock, doomed.transaction_id()) || !bank.discrepancies().empty()) {
    throw std::runtime_error("the transfer in doubt was not committed");
  }
  leader.start();
  return recovery;
}

}  // namespace

void replication(const Rules& rules) {
  tournament(rules, {kLatency, kThroughput}, [](Arena& arena) -> std::vector<Contender> {
    const auto in_etcd = [&]() -> Runner {
      const auto cluster = std::make_shared<test::EtcdCluster>(etcd_on(arena.disk));
      const test::Daemon& daemon =
          arena.start_daemon(test::etcd_settings(cluster->new_place(etcd::Options().lease)));
      return [cluster, run = through_tmd(arena, Client(daemon.socket()))](const Load& load) {
        return run(load);
      };
    };
    return {{"SQLite", [&] { return through_tmd(arena, Client(arena.daemon().socket())); }, true},
            {"etcd", in_etcd}};
  });
}

void etcd_storage(int seconds, int retention) {
  constexpr int kSteps = 6;
  Arena arena(Disk::Local);
  test::EtcdCluster cluster(etcd_on(Disk::Local));
  const etcd::Options place = cluster.new_place(etcd::Options().lease);
  const test::Daemon& daemon = arena.start_daemon(fmt::format(
      "{}etcd_history_seconds = 4\nretention_seconds = {}", test::etcd_settings(place), retention));
  const Runner run = through_tmd(arena, Client(daemon.socket()));

  fmt::print("With {} s of retention and 4 s of history.\n\n", retention);
  fmt::print("| Transfers | Decisions kept | One member's file, MB |\n|--:|--:|--:|\n");
  std::size_t transfers = 0;
  for (int step = 0; step < kSteps; ++step) {
    transfers +=
        run({.clients = 16, .length = std::chrono::milliseconds(seconds * 1000 / kSteps)}).size();
    const auto bytes =
        std::filesystem::file_size(cluster.members[0].folder() / "data/member/snap/db");
    fmt::print("| {} | {} | {:.1f} |\n", transfers, cluster.keys(place.prefix + "log/done/").size(),
               static_cast<double>(bytes) / 1e6);
  }
}

void failover(int samples) {
  const test::PostgresServer postgres;
  const test::MysqlServer mysql;
  const test::Bank bank(postgres, mysql);
  test::EtcdCluster cluster(etcd_on(Disk::Local));
  test::Group group(bank.daemon_options(), cluster.new_place(etcd::Options().lease), kReplicas);
  group.start();
  const Client client(group.addresses());

  std::vector<double> flowing;
  std::vector<double> finished;
  while (std::ssize(flowing) < samples) {
    const Recovery recovery = kill_leader(group, bank, client);
    flowing.push_back(recovery.flowing / 1000);
    finished.push_back(recovery.finished / 1000);
  }
  print_setting(postgres, mysql);
  fmt::print("Seconds from the leader's SIGKILL, in {} failovers.\n\n", samples);
  fmt::print("| Until | Best | Median | Worst |\n|---|--:|--:|--:|\n");
  for (const auto& [event, times] : {std::pair{"a new transfer has committed", flowing},
                                     {"that, and nothing is in doubt", finished}}) {
    fmt::print("| {} | {:.2f} | {:.2f} | {:.2f} |\n", event, std::ranges::min(times), median(times),
               std::ranges::max(times));
  }
}

}  // namespace tmd::bench
