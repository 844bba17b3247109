// bench/restart.cpp: from the daemon's start until no branch is prepared.
//
// Real clients would need two connections for each transaction in doubt. So this prepares the
// branches with the client library's own statements, and writes the log as the daemon would have.
// A third of the transactions have a commit record, a third an intent, and a third nothing.
#include <future>

#include "adapters/mysql/sql.hpp"
#include "adapters/postgres/sql.hpp"
#include "bench/benchmarks.hpp"
#include "bench/figures.hpp"
#include "journal/sqlite_log.hpp"
#include "tests/support/teller.hpp"

namespace tmd::bench {
namespace {

using namespace test;

struct Doubts {
  std::vector<xa::TxId> ids;
  std::int64_t to_commit = 0;
};

Doubts write_log(const Daemon& daemon, int count) {
  journal::SqliteLog log(daemon.data_dir());
  const xa::LogState state = log.start();
  const auto now = std::chrono::floor<xa::Duration>(std::chrono::system_clock::now());
  Doubts doubts;
  xa::LogBatch batch;
  for (int n = 1; n <= count; ++n) {
    const xa::TxId id{state.id, xa::Time(now.time_since_epoch()), state.lineage.back().number, 1,
                      static_cast<std::uint32_t>(n)};
    doubts.ids.push_back(id);
    if (n % 3 == 0) continue;
    batch.decisions.push_back(
        {.id = id,
         .resolution = xa::Resolution::Commit,
         .intent = n % 3 == 2,
         .branches = {{.number = 0, .resource = "orders", .witnessed = true},
                      {.number = 1, .resource = "stock", .witnessed = true}}});
  }
  log.write(batch);
  doubts.to_commit = std::ssize(batch.decisions);
  return doubts;
}

void prepare_all(const Address& database, const std::vector<xa::TxId>& ids) {
  const bool stock = database.dialect == Dialect::MySQL;
  const xa::BranchSql& sql = stock ? mysql::branch_sql() : postgres::branch_sql();
  std::unique_ptr<Session> session;
  for (const xa::TxId& id : ids) {
    if (stock || !session) session = connect(database);  // MariaDB keeps a branch until it closes
    const xa::BranchSpec branch{
        .id = stock ? xa::BranchId{id, 1, "stock"} : xa::BranchId{id, 0, "orders"},
        .schema = stock ? database.database : "public"};
    for (const std::string& statement : sql.start(branch).statements) session->exec(statement);
    session->exec(fmt::format("INSERT INTO ledger VALUES ('{}', 0)", id.str()));
    for (const std::string& statement : sql.script(xa::Operation::Prepare, branch).statements) {
      session->exec(statement);
    }
  }
}

// Listing takes longer the more there is, so it looks less often then.
double seconds_until_none_prepared(const Address& database, Clock::time_point start) {
  const auto session = connect(database);
  const char* list =
      database.dialect == Dialect::MySQL ? "XA RECOVER" : "SELECT 1 FROM pg_prepared_xacts";
  while (const std::size_t left = session->exec(list).size()) {
    if (Clock::now() > start + 10 * kPatience) throw std::runtime_error("branches stay prepared");
    std::this_thread::sleep_for(std::chrono::milliseconds(5 + left / 50));
  }
  return milliseconds_since(start) / 1000;
}

void measure(const PostgresServer& postgres, const MysqlServer& mysql, int count) {
  const Bank bank(postgres, mysql);
  Daemon daemon(bank.daemon_options());
  daemon.start();
  Teller(bank).transfer(Client(daemon.socket()));  // by now the daemon has made its tables
  daemon.stop();

  const Doubts doubts = write_log(daemon, count);
  auto preparing = std::async(std::launch::async, prepare_all, bank.orders, doubts.ids);
  prepare_all(bank.stock, doubts.ids);
  preparing.get();

  const auto start = Clock::now();
  daemon.start();
  auto orders = std::async(std::launch::async, seconds_until_none_prepared, bank.orders, start);
  const double on_stock = seconds_until_none_prepared(bank.stock, start);
  const double on_orders = orders.get();

  const auto as_decided = [&] {
    return connect(bank.stock)->number("SELECT COUNT(*) FROM ledger") == doubts.to_commit + 1 &&
           bank.discrepancies().empty();
  };
  if (!eventually(as_decided)) throw std::runtime_error("the transactions did not end as decided");
  fmt::print("| {} | {:.2f} | {:.2f} | {:.2f} |\n", count, on_orders, on_stock,
             std::max(on_orders, on_stock));
}

}  // namespace

void restart(const std::vector<int>& sizes) {
  const PostgresServer postgres(
      {{fmt::format("--max_prepared_transactions={}", std::ranges::max(sizes))}});
  const MysqlServer mysql;
  print_setting(postgres, mysql);
  fmt::print(
      "Seconds from the daemon's start until nothing is prepared. A third of the transactions\n"
      "have a commit record, a third only an intent, and a third no record.\n\n"
      "| In doubt | PostgreSQL | {} | Both |\n|--:|--:|--:|--:|\n",
      name_of(mysql));
  for (const int count : sizes) measure(postgres, mysql, count);
}

}  // namespace tmd::bench
