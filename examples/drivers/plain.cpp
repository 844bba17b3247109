// A transfer on a PGconn* and a MYSQL*. Not a line changes behind PgBouncer (see pgbouncer.ini), or
// with Oracle's libmysqlclient in place of MariaDB Connector/C (see CMakeLists.txt).
#include "examples/transfer/mysql_database.hpp"
#include "examples/transfer/postgres_database.hpp"
#include "scene.hpp"

void transfer(const Scene& scene) {
  PostgresDatabase orders(scene.orders);
  MysqlDatabase stock(scene.stock);

  tmd::Transaction tx = scene.client.begin();
  tx.enlist(orders.resource, orders.handle());
  tx.enlist(stock.resource, stock.handle());
  stock.execute(kCredit);
  orders.execute(kDebit);
  if (scene.strays()) orders.execute("COMMIT");  // throws, and all is rolled back
  scene.end(tx);
}

int main(int argc, char** argv) { return play({argv, argv + argc}, transfer); }
