// bench/alone.cpp: the managers without databases, and tmd's daemon over a long run.
#include "bench/benchmarks.hpp"
#include "bench/bitronix.hpp"
#include "bench/do_nothing.hpp"
#include "bench/figures.hpp"
#include "bench/methods.hpp"

namespace tmd::bench {
namespace {

constexpr int kBusyClients = 64;
constexpr int kReadings = 5;

}  // namespace

void alone(const Rules& rules) {
  const std::vector<Contest> contests{{"64 clients", Figure::PerSecond, kBusyClients}};
  tournament(rules, contests, [](Arena& arena) {
    std::vector<Contender> field = bitronix(arena, Resources::DoNothing);
    field.push_back(
        {"tmd",
         [&] { return do_nothing(arena, arena.start_daemon("", do_nothing_resources(arena))); }});
    return field;
  });
}

void memory(int transactions, bool on_databases) {
  Arena arena(Disk::Local);
  test::Daemon& daemon = arena.start_daemon("retention_seconds = 5", do_nothing_resources(arena));
  const Runner run =
      on_databases ? through_tmd(arena, Client(daemon.socket())) : do_nothing(arena, daemon);
  fmt::print("| Transactions by {} clients, at least | The daemon's resident MB |\n|--:|--:|\n",
             kBusyClients);
  std::size_t done = 0;
  for (int reading = 1; reading <= kReadings; ++reading) {
    while (std::cmp_less(done, transactions / kReadings * reading)) {
      done += run({.clients = kBusyClients, .length = std::chrono::seconds(1)}).size();
    }
    fmt::print("| {} | {:.1f} |\n", done, test::megabytes(daemon.process().id(), "VmRSS:"));
  }
}

}  // namespace tmd::bench
