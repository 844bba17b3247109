// bench/scale.cpp: tmctl and the daemon with much of everything, and with ten times as much.
#include <fmt/ranges.h>

#include <random>

#include "bench/benchmarks.hpp"
#include "bench/figures.hpp"
#include "journal/sqlite_log.hpp"
#include "tests/support/teller.hpp"

namespace tmd::bench {
namespace {

using namespace test;

constexpr auto kLongest = 20 * kPatience;

void time_it(const std::string& what, const std::function<void()>& work) {
  const auto start = Clock::now();
  work();
  fmt::print("| {} | {:.3f} | |\n", what, milliseconds_since(start) / 1000);
}

void time_command(const std::string& what, const Command& command) {
  const auto start = Clock::now();
  const Process process(command);
  double peak = 0;
  while (process.running()) {
    peak = std::max(peak, megabytes(process.id(), "VmHWM:"));
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  if (process.wait() != 0) throw std::runtime_error(what + ": " + process.err());
  fmt::print("| {} | {:.3f} | {:.0f} |\n", what, milliseconds_since(start) / 1000, peak);
}

void time_tmctl(const std::string& with, const Daemon& daemon, std::vector<std::string> words) {
  const std::string what =
      fmt::format("{}: `{}`", with, fmt::join(words.begin(), std::ranges::find(words, "--"), " "));
  std::erase(words, "--");  // what follows it stays out of the table
  words.insert(words.begin(), {built_program("tmctl"), "--socket", daemon.socket()});
  time_command(what, {words});
}

// They are decided, and wait for a resource that has left the config.
void with_transactions(const Bank& bank, int count) {
  Daemon daemon(bank.daemon_options());
  daemon.options.settings = "[limits]\ntransactions = 200000";
  xa::LogBatch batch;
  {
    journal::SqliteLog log(daemon.data_dir());
    const xa::LogState state = log.start();
    const auto now = std::chrono::floor<xa::Duration>(std::chrono::system_clock::now());
    for (std::uint32_t n = 1; n <= static_cast<std::uint32_t>(count); ++n) {
      batch.decisions.push_back(
          {.id = {state.id, xa::Time(now.time_since_epoch()), state.lineage.back().number, 1, n},
           .resolution = xa::Resolution::Commit,
           .client = "shop, shop (uid 1200, pid 4711)",
           .branches = {{.number = 0, .resource = "gone", .witnessed = true},
                        {.number = 1, .resource = "lost", .witnessed = true}}});
    }
    log.write(batch);
  }
  const std::string with = fmt::format("{} pending transactions", count);
  time_it(with + ": the daemon starts", [&] { daemon.start(); });
  time_tmctl(with, daemon, {"status"});
  time_tmctl(with, daemon, {"list"});
  time_tmctl(with, daemon, {"list", "--json"});
  time_tmctl(with, daemon, {"show", "--", batch.decisions.back().id.str()});
  time_tmctl(with, daemon, {"top", "--", "--count", "1"});
  time_tmctl(with, daemon, {"blockers"});
  Teller teller(bank);
  const Client client(daemon.socket());
  time_it(with + ": 200 transfers", [&] {
    for (int n = 0; n < 200; ++n) teller.transfer(client);
  });
}

void with_audit_entries(const Bank& bank, int count) {
  Daemon daemon(bank.daemon_options());
  {
    journal::SqliteLog log(daemon.data_dir());
    log.start();
    xa::LogBatch batch;
    for (std::uint64_t n = 1; n <= static_cast<std::uint64_t>(count); ++n) {
      batch.audit.push_back({n, xa::Time(xa::Duration(n)), "dba (uid 1000, pid 4711)", "abort",
                             fmt::format("tmd1-0k3v9d2m1x7qa-0mxk3p2a1-7-c-{}", n),
                             "it blocks the month-end run", "accepted"});
      if (batch.audit.size() == 10'000) log.write(std::exchange(batch, {}));
    }
    log.write(batch);
  }
  const std::string with = fmt::format("{} audit entries", count);
  time_it(with + ": the daemon starts", [&] { daemon.start(); });
  time_tmctl(with, daemon, {"audit", "--verify"});
  time_tmctl(with, daemon, {"audit", "--csv"});
  time_tmctl(with, daemon, {"audit", "--json"});
  time_tmctl(with, daemon,
             {"backup", "--", daemon.folder() / "copy", "--data-dir", daemon.data_dir()});
}

void with_resources(const Server& postgres, const Server& mysql, int count) {
  DaemonOptions options;
  std::vector<std::unique_ptr<Session>> sessions;
  for (int n = 0; n < count; ++n) {
    const Address database = open_books(n % 2 == 0 ? postgres : mysql, "branch");
    options.resources.push_back({database.database, database.url()});
    sessions.push_back(connect(database));
  }
  Daemon daemon(options);
  const Client client(daemon.socket());
  const auto write_to_all = [&] {
    client.run([&](Transaction& tx) {
      for (int n = 0; n < count; ++n) {
        tx.enlist(options.resources[n].name, borrow(*sessions[n]));
        sessions[n]->exec("UPDATE accounts SET balance = balance + 1 WHERE id = 1");
      }
    });
  };
  const std::string with = fmt::format("{} resources", count);
  time_it(with + ": the first start, and a transaction on all", [&] {
    daemon.start();
    write_to_all();
  });
  time_it(with + ": 100 transactions on all", [&] {
    for (int n = 0; n < 100; ++n) write_to_all();
  });
  for (const char* command : {"status", "blockers", "doctor", "recover"})
    time_tmctl(with, daemon, {command});
}

// Half of it for each database, in INSERTs of so many rows of 100 bytes.
void with_script(const Bank& bank, int megabytes, int rows) {
  Daemon daemon(bank.daemon_options());
  daemon.start();
  std::mt19937_64 random(1);
  std::string half;
  while (std::ssize(half) < megabytes * 500'000L) {
    half += "INSERT INTO bulk VALUES ";
    for (int row = 1; row <= rows; ++row) {
      half += fmt::format("('{:é<40x} it''s; -- text'){}\n", random(), row < rows ? ',' : ';');
    }
  }
  const auto file = daemon.folder() / "script.sql";
  write_file(file, fmt::format("\\on orders\n{0}\\on stock\n{0}", half));
  for (const Address& database : {bank.orders, bank.stock})
    connect(database)->exec("CREATE TABLE bulk (line TEXT)");

  const std::string with = fmt::format("A script of {} MB, {} rows a statement", megabytes, rows);
  time_tmctl(with, daemon,
             {"run", "--", file, "--timeout", "600", "--db", "orders=" + bank.orders.url(), "--db",
              "stock=" + bank.stock.url()});
  time_it(with + ": its halves by `psql` and `mariadb`", [&] {
    const std::string plain = "BEGIN;\n" + half + "COMMIT;\n";
    must_run({{"psql", "-Xq", "-v", "ON_ERROR_STOP=1", bank.orders.url()}, {}, plain}, kLongest);
    must_run({{"mariadb", "--no-defaults", "-h127.0.0.1", fmt::format("-P{}", bank.stock.port),
               "-u" + bank.stock.user, bank.stock.database},
              {{"MYSQL_PWD", bank.stock.password}},
              plain},
             kLongest);
  });
}

}  // namespace

void scale(const std::string& part) {
  const PostgresServer postgres;
  const MysqlServer mysql;
  print_setting(postgres, mysql);
  fmt::print("\n| Work | Seconds | tmctl's peak, MB |\n|---|--:|--:|\n");
  const auto wanted = [&](const char* name) { return part.empty() || part == name; };
  for (const int factor : {1, 10}) {
    if (wanted("transactions")) with_transactions({postgres, mysql}, factor * 10'000);
    if (wanted("audit")) with_audit_entries({postgres, mysql}, factor * 100'000);
    if (wanted("resources")) with_resources(postgres, mysql, factor * 5);
    for (const int rows : {1000, 1}) {
      if (wanted("scripts")) with_script({postgres, mysql}, factor * 10, rows);
    }
  }
}

}  // namespace tmd::bench
