// bench/takeover.cpp: from a client's SIGKILL until a statement that waits for its row returns.
#include <csignal>
#include <future>

#include "bench/benchmarks.hpp"
#include "bench/figures.hpp"
#include "tests/support/teller.hpp"

namespace tmd::bench {
namespace {

using namespace test;

struct Moment {
  const char* name;
  Hooks hooks;  // with none, the client stops before commit()
  bool commits;
};

struct Delays {
  std::vector<double> orders;
  std::vector<double> stock;
};

std::future<Clock::time_point> await_row(Session& session) {
  return std::async(std::launch::async, [&session] {
    session.exec("SELECT 1 FROM accounts WHERE id = 1 FOR UPDATE");
    return Clock::now();
  });
}

void kill_one(const Bank& bank, const Daemon& daemon, const Moment& moment, Teller& waiter,
              Delays& delays) {
  Process victim([&] {
    Teller teller(bank);
    Transaction tx = Client(daemon.socket()).begin();
    teller.stage(tx, {}, moment.hooks);
    if (moment.hooks.empty()) pause_self();
    tx.commit();
  });
  if (!eventually([&] { return victim.paused(); })) {
    throw std::runtime_error("a client did not reach its step: " + victim.err());
  }
  auto orders_free = await_row(waiter.orders);
  auto stock_free = await_row(*waiter.stock);
  const auto killed = Clock::now();
  victim.signal(SIGKILL);
  const auto delay = [&](Clock::time_point free) {
    if (free < killed) throw std::runtime_error("a row was free before its client was killed");
    return std::chrono::duration<double, std::milli>(free - killed).count();
  };
  delays.orders.push_back(delay(orders_free.get()));
  delays.stock.push_back(delay(stock_free.get()));
}

}  // namespace

void takeover(int samples) {
  const PostgresServer postgres;
  const MysqlServer mysql;
  const Bank bank(postgres, mysql);
  Daemon daemon(bank.daemon_options());
  daemon.start();
  Teller waiter(bank);

  print_setting(postgres, mysql);
  fmt::print(
      "Milliseconds from a client's SIGKILL until its row is free, over {1} kills in a row.\n\n"
      "| Client killed | PostgreSQL p50 | PostgreSQL p99 | {0} p50 | {0} p99 |\n"
      "|---|--:|--:|--:|--:|\n",
      name_of(mysql), samples);
  for (const Moment& moment :
       {Moment{"while active", {}, false},
        Moment{"when prepared", {after("XA PREPARE", pause_self)}, false},
        Moment{"after the grant", {before("COMMIT PREPARED", pause_self)}, true}}) {
    const std::int64_t due =
        balance(bank.stock) + (moment.commits ? samples * Transfer{}.amount : 0);
    Delays delays;
    for (int n = 0; n < samples; ++n) kill_one(bank, daemon, moment, waiter, delays);
    if (balance(bank.stock) != due || !bank.discrepancies().empty()) {
      throw std::runtime_error("the transfers did not end as they should");
    }
    fmt::print("| {} | {:.1f} | {:.1f} | {:.1f} | {:.1f} |\n", moment.name, median(delays.orders),
               percentile(delays.orders, 99), median(delays.stock), percentile(delays.stock, 99));
  }
}

}  // namespace tmd::bench
