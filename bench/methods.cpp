#include "bench/methods.hpp"

#include <libpq-fe.h>

#include <array>
#include <atomic>
#include <initializer_list>

#include <tmd/mysql.hpp>
#include <tmd/postgres.hpp>

#include "bench/figures.hpp"
#include "client/branch.hpp"

namespace tmd::bench {
namespace {

template <class Transfer>
Runner at_desks(Arena& arena, Transfer transfer) {
  return threads([&arena, transfer](int client) -> Method {
    return [&desk = arena.desk(client), transfer](int row) { return transfer(desk, row); };
  });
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

double with_tmds_statements(Desk& desk, int row, const std::string& stock_schema) {
  static std::atomic<std::uint32_t> transfers;
  const xa::TxId id{.sequence = ++transfers};
  const auto require = [](const xa::Reply& reply) {
    if (reply.status != xa::Reply::Status::Done) throw std::runtime_error("a statement failed");
  };
  const auto never = Clock::time_point::max();
  const std::array branches{
      client::make_branch({{id, 0, "orders"}, "public"}, Driver<PGconn>::borrow(desk.orders.get())),
      client::make_branch({{id, 1, "stock"}, stock_schema},
                          Driver<MYSQL>::borrow(desk.stock.get()))};
  for (const client::Branch& branch : branches) require(branch->start(never).reply);
  desk.orders.exec(debit(row));
  desk.stock.exec(credit(row));
  const auto start = Clock::now();
  for (const auto operation : {xa::Operation::Prepare, xa::Operation::CommitPrepared}) {
    for (const client::Branch& branch : branches) branch->launch(operation, false);
    for (const client::Branch& branch : branches) require(branch->collect(never));
  }
  return milliseconds_since(start);
}

}  // namespace

Runner one_plain_commit(Arena& arena) {
  return at_desks(arena, [](Desk& desk, int row) {
    desk.orders.exec("BEGIN");
    desk.orders.exec(debit(row));
    const auto start = Clock::now();
    desk.orders.exec("COMMIT");
    return milliseconds_since(start);
  });
}

Runner two_plain_commits(Arena& arena) {
  return at_desks(arena, [](Desk& desk, int row) {
    desk.orders.exec("BEGIN");
    desk.stock.exec("BEGIN");
    desk.orders.exec(debit(row));
    desk.stock.exec(credit(row));
    const auto start = Clock::now();
    desk.orders.exec("COMMIT");
    desk.stock.exec("COMMIT");
    return milliseconds_since(start);
  });
}

Runner the_limit(Arena& arena) {
  return at_desks(arena, [](Desk& desk, int row) {
    static std::atomic<long> transfers;
    const std::string xid = fmt::format("'limit-{}'", ++transfers);
    desk.orders.exec("BEGIN");
    desk.stock.exec("XA START " + xid);
    desk.orders.exec(debit(row));
    desk.stock.exec(credit(row));
    const auto start = Clock::now();
    at_once(desk, "PREPARE TRANSACTION " + xid, {"XA END " + xid, "XA PREPARE " + xid});
    at_once(desk, "COMMIT PREPARED " + xid, {"XA COMMIT " + xid});
    return milliseconds_since(start);
  });
}

Runner statements_alone(Arena& arena) {
  through_tmd(arena, Client(arena.daemon().socket()))({});  // so that tmd's tables exist
  const Runner run = at_desks(arena, [&arena](Desk& desk, int row) {
    return with_tmds_statements(desk, row, arena.stock.database);
  });
  return [&arena, run](const Load& load) {
    std::vector<double> commits = run(load);
    const std::string prune =
        fmt::format("DELETE FROM tmd_witness WHERE branch LIKE 'tmd1-{}-%'", xa::log_name(0));
    arena.desk(0).orders.exec(prune);
    arena.desk(0).stock.exec(prune);
    return commits;
  };
}

Runner through_tmd(Arena& arena, const Client& client, const Route& route) {
  return at_desks(arena, [client, route](Desk& desk, int row) {
    Transaction tx = client.begin();
    tx.enlist(route.orders, desk.orders.get());
    if (!route.stock.empty()) tx.enlist(route.stock, desk.stock.get());
    desk.orders.exec(debit(row));
    if (!route.stock.empty()) desk.stock.exec(credit(row));
    return timed_commit(tx, route.until);
  });
}

double timed_commit(Transaction& tx, Until until) {
  const auto start = Clock::now();
  tx.commit(until);
  const double commit_ms = milliseconds_since(start);
  if (!tx.finish().pending.empty()) throw std::runtime_error(tx.id() + " is still pending");
  return commit_ms;
}

}  // namespace tmd::bench
