// bench/drivers.cpp: transfers that reach PostgreSQL through libpqxx, or through PgBouncer.
#include <memory>

#include <tmd/mysql.hpp>
#include <tmd/postgres.hpp>
#include <tmd/pqxx.hpp>

#include "bench/interfaces.hpp"
#include "bench/methods.hpp"
#include "tests/support/pooler.hpp"

namespace tmd::bench {
namespace {

Runner through_pqxx(Arena& arena) {
  return threads([&arena, client = Client(arena.daemon().socket())](int number) -> Method {
    return [client, &stock = arena.desk(number).stock,
            connection = std::make_shared<pqxx::connection>(arena.orders.url())](int row) {
      Transaction tx = client.begin();
      PqxxBranch orders(tx, "orders", *connection);
      tx.enlist("stock", stock.get());
      orders.exec(debit(row));
      stock.exec(credit(row));
      return timed_commit(tx);
    };
  });
}

Runner through_pgbouncer(Arena& arena) {
  const auto pooler = std::make_shared<test::Pooler>(arena.orders, kThroughput.clients);
  return threads([&arena, pooler, client = Client(arena.daemon().socket())](int number) -> Method {
    return [client, &stock = arena.desk(number).stock,
            orders = std::make_shared<test::PostgresSession>(pooler->address())](int row) {
      Transaction tx = client.begin();
      tx.enlist("orders", orders->get());
      tx.enlist("stock", stock.get());
      orders->exec(debit(row));
      stock.exec(credit(row));
      return timed_commit(tx);
    };
  });
}

}  // namespace

std::vector<Contender> drivers(Arena& arena) {
  return {{"libpqxx", [&arena] { return through_pqxx(arena); }},
          {"PgBouncer", [&arena] { return through_pgbouncer(arena); }}};
}

}  // namespace tmd::bench
