// bench/isolation.cpp: how soon a deadlock is broken, what looking for one costs, and how long a
// snapshot holds up commits.
#include <barrier>
#include <future>
#include <memory>
#include <mutex>
#include <random>

#include <tmd/mysql.hpp>
#include <tmd/postgres.hpp>

#include "bench/benchmarks.hpp"
#include "bench/figures.hpp"
#include "bench/methods.hpp"

namespace tmd::bench {
namespace {

constexpr int kWriters = 16;

void enlist_desk(Transaction& tx, Desk& desk) {
  tx.enlist("orders", desk.orders.get());
  tx.enlist("stock", desk.stock.get());
}

// From the moment that all members ask for their second row, until the first of them has it.
double time_deadlock(Arena& arena, const Client& client, int members) {
  std::barrier all_hold(members);
  std::once_flag closed;
  std::once_flag broken;
  Clock::time_point start;
  double milliseconds = 0;
  const auto member = [&](Desk& desk, int place) {
    const auto lock = [&](int whose) {
      whose % 2 == 0 ? desk.orders.exec(debit(1 + whose)) : desk.stock.exec(credit(1 + whose));
    };
    Transaction tx = client.begin();
    enlist_desk(tx, desk);
    lock(place);
    all_hold.arrive_and_wait();
    std::call_once(closed, [&] { start = Clock::now(); });
    try {
      lock((place + 1) % members);
    } catch (const test::SqlError&) {
      return;  // the victim
    }
    std::call_once(broken, [&] { milliseconds = milliseconds_since(start); });
  };
  std::vector<std::future<void>> threads(members);
  for (int place = 0; place < members; ++place) {
    threads[place] = std::async(std::launch::async, member, std::ref(arena.desk(place)), place);
  }
  for (auto& thread : threads) thread.get();
  return milliseconds;
}

// The old transaction is open only during the contender's turn, since all share the servers.
Runner beside_an_old_transaction(Arena& arena, const std::string& settings) {
  const Client client(arena.start_daemon(settings).socket());
  const auto desk = std::make_shared<Desk>(arena.orders, arena.stock);
  return [client, desk, run = through_tmd(arena, client)](const Load& load) {
    Transaction old = client.begin();
    enlist_desk(old, *desk);
    return run(load);
  };
}

}  // namespace

void deadlocks(int samples) {
  Arena arena(Disk::Local);
  const Client client(arena.daemon().socket());
  print_setting(arena.postgres, arena.mysql);
  std::vector<double> times;
  std::minstd_rand random;
  for (int sample = 0; sample < samples; ++sample) {
    std::this_thread::sleep_for(std::chrono::milliseconds(random() % 100));  // out of step
    times.push_back(time_deadlock(arena, client, 2 + sample % 4));
  }
  fmt::print(
      "{} deadlocks of two to five members were broken in {:.0f} ms at p50, {:.0f} at p99.\n",
      samples, median(times), percentile(times, 99));
}

void deadlock_search(const Rules& rules) {
  tournament(rules, {kHotRow, kThroughput}, [](Arena& arena) -> std::vector<Contender> {
    return {{"not looking",
             [&] { return beside_an_old_transaction(arena, "break_deadlocks = false"); }, true},
            {"looking", [&] { return beside_an_old_transaction(arena, ""); }}};
  });
}

// The gate closes after the call begins, and opens one message after the last branch has started.
void snapshots(const Rules& rules, int samples) {
  fmt::print("| Disk | Pause p50, ms | p99 | Whole call p50 | p99 |\n|---|--:|--:|--:|--:|\n");
  for (const Disk disk : rules.disks) {
    Arena arena(disk);
    const Client client(arena.daemon().socket());
    Desk reader(arena.orders, arena.stock);
    const Runner write = through_tmd(arena, client);
    write({.clients = kWriters});
    const std::jthread writers([&](const std::stop_token& stop) {
      while (!stop.stop_requested())
        write({.clients = kWriters, .length = std::chrono::seconds(3)});
    });
    std::vector<double> pauses;
    std::vector<double> calls;
    for (int sample = 0; sample < samples; ++sample) {
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
      const auto start = Clock::now();
      const Transaction snapshot = client.snapshot([&](Transaction& tx) {
        enlist_desk(tx, reader);
        pauses.push_back(milliseconds_since(start));
      });
      calls.push_back(milliseconds_since(start));
    }
    fmt::print("| {} | {:.1f} | {:.1f} | {:.1f} | {:.1f} |\n", title_of(disk), median(pauses),
               percentile(pauses, 99), median(calls), percentile(calls, 99));
  }
}

}  // namespace tmd::bench
