// bench/sagas.cpp: sagas of two SQL steps beside the same work without tmd, and many that wait.
#include <atomic>

#include "bench/benchmarks.hpp"
#include "bench/figures.hpp"
#include "bench/methods.hpp"
#include "tests/support/bank.hpp"

namespace tmd::bench {
namespace {

constexpr const char* kTransferSaga = R"toml(
[[sagas.transfer.steps]]
name = "debit"
resource = "orders"
action = "UPDATE accounts SET balance = balance - 1 WHERE id = :row"
compensation = "UPDATE accounts SET balance = balance + 1 WHERE id = :row"

[[sagas.transfer.steps]]
name = "credit"
resource = "stock"
action = { sql = "UPDATE accounts SET balance = balance + 1 WHERE id = :row", rows = 1 }
)toml";

std::string input_for(int row) { return fmt::format(R"({{"row": {}}})", row); }

Runner directly(Arena& arena, bool autocommit) {
  return threads([&arena, autocommit](int client) -> Method {
    return [&desk = arena.desk(client), autocommit](int row) {
      const auto start = Clock::now();
      const auto transact = [&](test::Session& session, const std::string& statement) {
        if (!autocommit) session.exec("BEGIN");
        session.exec(statement);
        if (!autocommit) session.exec("COMMIT");
      };
      transact(desk.orders, debit(row));
      transact(desk.stock, credit(row));
      return milliseconds_since(start);
    };
  });
}

Runner as_sagas(Arena& arena) {
  const Client client(arena.start_daemon(kTransferSaga).socket());
  const auto keys = std::make_shared<std::atomic<std::uint64_t>>(1'000'000);
  return threads([client, keys](int) -> Method {
    return [client, keys](int row) {
      const auto start = Clock::now();
      const Saga saga = client.start_saga("transfer", std::to_string(++*keys), input_for(row),
                                          {.wait = test::kPatience});
      if (saga.state != Saga::State::Completed) throw std::runtime_error("a saga did not complete");
      return milliseconds_since(start);
    };
  });
}

void start_many(const Client& client, int count) {
  std::atomic<int> started = 0;
  std::vector<std::jthread> starters(64);
  for (std::jthread& starter : starters) {
    starter = std::jthread([&] {
      for (int n = ++started; n <= count; n = ++started) {
        client.start_saga("transfer", fmt::format("order-{:08}", n),
                          input_for(1 + n % test::kAccounts));
      }
    });
  }
}

// Waits until the accounts have gained or lost that much.
void await_change(const test::Address& database, std::int64_t change,
                  std::chrono::milliseconds pause) {
  const auto session = test::connect(database);
  const auto deadline = Clock::now() + 10 * test::kPatience;
  while (std::abs(session->number("SELECT SUM(balance) FROM accounts") -
                  test::kAccounts * test::kOpeningBalance) < change) {
    if (Clock::now() > deadline) throw std::runtime_error("the sagas do not go on");
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace

void sagas(const Rules& rules) {
  const std::vector<Contest> contests{{"1 client", Figure::PerSecond, 1}, kThroughput};
  tournament(rules, contests, [](Arena& arena) {
    return std::vector<Contender>{
        {"Two local transactions", [&] { return directly(arena, false); }, true},
        {"Two statements in autocommit", [&] { return directly(arena, true); }, true},
        {"A saga", [&] { return as_sagas(arena); }}};
  });
}

// Each has made its first step, and waits for the database of its second.
void waiting_sagas(int count) {
  using namespace std::chrono_literals;
  const test::PostgresServer postgres;
  test::MysqlServer mysql;
  print_setting(postgres, mysql);
  const test::Bank bank(postgres, mysql);
  test::Daemon daemon(bank.daemon_options());
  daemon.options.settings = kTransferSaga;
  mysql.stop();
  daemon.start();
  start_many(Client(daemon.socket()), count);
  await_change(bank.orders, count, 200ms);
  const double waiting = megabytes(daemon.process().id(), "VmRSS:");

  daemon.kill();
  mysql.start();
  const auto start = Clock::now();
  daemon.start();
  await_change(bank.stock, 1, 5ms);
  const double resumed = milliseconds_since(start) / 1000;
  await_change(bank.stock, count, 200ms);
  fmt::print(
      "\n| Waiting sagas | Resident MB | Seconds from a restart until the first goes on | Until "
      "all are "
      "completed | Most MB since |\n|--:|--:|--:|--:|--:|\n| {} | {:.0f} | {:.2f} | {:.0f} | "
      "{:.0f} |\n",
      count, waiting, resumed, milliseconds_since(start) / 1000,
      megabytes(daemon.process().id(), "VmHWM:"));
}

}  // namespace tmd::bench
