#include "bench/contenders.hpp"

#include <libpq-fe.h>

#include <deque>
#include <future>
#include <initializer_list>
#include <memory>
#include <random>

#include <tmd/client.hpp>
#include <tmd/mysql.hpp>
#include <tmd/postgres.hpp>

#include "bench/figures.hpp"

namespace tmd::bench {
namespace {

// One client's connections, which all contenders use in turn.
struct Desk {
  Desk(const Arena& arena, int number)
      : orders(arena.orders), stock(arena.stock), number(number), random(number) {}

  void take(int row) {
    orders.exec(fmt::format("UPDATE accounts SET balance = balance - 1 WHERE id = {}", row));
  }
  void give(int row) {
    stock.exec(fmt::format("UPDATE accounts SET balance = balance + 1 WHERE id = {}", row));
  }

  test::PostgresSession orders;
  test::MysqlSession stock;
  int number;
  long transfers = 0;
  std::mt19937 random;
};

// Makes one transfer, and returns how many milliseconds its commit took.
using Method = std::function<double(Desk&, int row)>;

double one_plain_commit(Desk& desk, int row) {
  desk.orders.exec("BEGIN");
  desk.take(row);
  const auto start = Clock::now();
  desk.orders.exec("COMMIT");
  return milliseconds_since(start);
}

double two_plain_commits(Desk& desk, int row) {
  desk.orders.exec("BEGIN");
  desk.stock.exec("BEGIN");
  desk.take(row);
  desk.give(row);
  const auto start = Clock::now();
  desk.orders.exec("COMMIT");
  desk.stock.exec("COMMIT");
  return milliseconds_since(start);
}

// One round trip to both databases, with the bare drivers.
void at_once(Desk& desk, const std::string& on_orders,
             std::initializer_list<std::string> on_stock) {
  PGconn* const orders = desk.orders.get();
  MYSQL* const stock = desk.stock.get();
  bool ok = PQsendQuery(orders, on_orders.c_str()) == 1;
  for (const std::string& sql : on_stock) {
    ok = ok && mysql_send_query(stock, sql.data(), sql.size()) == 0;
  }
  while (PGresult* result = PQgetResult(orders)) {
    ok = ok && PQresultStatus(result) == PGRES_COMMAND_OK;
    PQclear(result);
  }
  for (std::size_t n = 0; n < on_stock.size(); ++n) ok = ok && mysql_read_query_result(stock) == 0;
  if (!ok) {
    throw std::runtime_error(
        fmt::format("{} failed: {}{}", on_orders, PQerrorMessage(orders), mysql_error(stock)));
  }
}

// Two-phase commit with no log, no daemon and no recovery.
double the_limit(Desk& desk, int row) {
  const std::string xid = fmt::format("'limit-{}-{}'", desk.number, desk.transfers);
  desk.orders.exec("BEGIN");
  desk.stock.exec("XA START " + xid);
  desk.take(row);
  desk.give(row);
  const auto start = Clock::now();
  at_once(desk, "PREPARE TRANSACTION " + xid, {"XA END " + xid, "XA PREPARE " + xid});
  at_once(desk, "COMMIT PREPARED " + xid, {"XA COMMIT " + xid});
  return milliseconds_since(start);
}

// Without `stock`, the transaction has one branch.
Method through_tmd(const std::filesystem::path& socket, const char* orders, const char* stock,
                   Until until = Until::Visible) {
  return [=, client = Client(socket)](Desk& desk, int row) {
    Transaction tx = client.begin();
    tx.enlist(orders, desk.orders.get());
    if (stock) tx.enlist(stock, desk.stock.get());
    desk.take(row);
    if (stock) desk.give(row);
    const auto start = Clock::now();
    tx.commit(until);
    const double commit_ms = milliseconds_since(start);
    if (!tx.finish().pending.empty()) throw std::runtime_error(tx.id() + " is still pending");
    return commit_ms;
  };
}

Measurement measure(const Method& method, std::deque<Desk>& desks, const Load& load) {
  const auto start = Clock::now() + kWarmUp;
  const auto end = start + load.length;
  const auto work = [&](Desk& desk) {
    std::uniform_int_distribution row(1, load.rows);
    std::vector<double> commits;
    while (true) {
      ++desk.transfers;
      const double commit_ms = method(desk, row(desk.random));
      const auto now = Clock::now();
      if (now >= end) return commits;
      if (now >= start) commits.push_back(commit_ms);
    }
  };
  std::vector<std::future<std::vector<double>>> clients(load.clients);
  for (int n = 0; n < load.clients; ++n) {
    clients[n] = std::async(std::launch::async, work, std::ref(desks[n]));
  }
  std::vector<double> commits;
  for (auto& client : clients) {
    const std::vector<double> own = client.get();
    commits.insert(commits.end(), own.begin(), own.end());
  }
  const double seconds = std::chrono::duration<double>(load.length).count();
  return {median(commits), static_cast<double>(commits.size()) / seconds};
}

}  // namespace

std::vector<Contender> contenders(const Arena& arena) {
  const auto desks = std::make_shared<std::deque<Desk>>();
  const auto threads = [&](const Method& method) {
    return [=](const Load& load) {
      for (int n = static_cast<int>(desks->size()); n < load.clients; ++n) {
        desks->emplace_back(arena, n);
      }
      return measure(method, *desks, load);
    };
  };
  const std::string limit = "the limit";
  const std::string plain = "one plain commit";
  const std::filesystem::path& socket = arena.overlapped_socket;
  return {
      {limit, limit, threads(the_limit)},
      {"two plain commits", limit, threads(two_plain_commits)},
      {"tmd, overlapped", limit, threads(through_tmd(socket, "orders", "stock"))},
      {"tmd, overlapped, until durable", limit,
       threads(through_tmd(socket, "orders", "stock", Until::Durable))},
      {"tmd, classic", limit, threads(through_tmd(arena.classic_socket, "orders", "stock"))},
      {"tmd, PostgreSQL as last resource", limit,
       threads(through_tmd(socket, "orders_last", "stock"))},
      {"tmd, MySQL as last resource", limit, threads(through_tmd(socket, "orders", "stock_last"))},
      {plain, plain, threads(one_plain_commit)},
      {"tmd, one-phase", plain, threads(through_tmd(socket, "orders", nullptr))},
  };
}

}  // namespace tmd::bench
