// A data layer that reconnects and tries again. Inside a tmd transaction the connection stays lost,
// so the statement that is tried again cannot commit by itself.
#include "examples/transfer/mysql_database.hpp"
#include "examples/transfer/postgres_database.hpp"
#include "scene.hpp"

void insist(MysqlDatabase& database, const std::string& sql) {
  for (int attempts = 1; attempts < 5; ++attempts) {
    if (mysql_query(database.handle(), sql.c_str()) == 0) return;
  }
  database.execute(sql);
}

void transfer(const Scene& scene) {
  PostgresDatabase orders(scene.orders);
  MysqlDatabase stock(scene.stock);
  const bool reconnects = true;
  mysql_options(stock.handle(), MYSQL_OPT_RECONNECT, &reconnects);

  tmd::Transaction tx = scene.client.begin();
  tx.enlist(orders.resource, orders.handle());
  tx.enlist(stock.resource, stock.handle());
  orders.execute(kDebit);
  insist(stock, kCredit);
  if (scene.strays()) insist(stock, "COMMIT");  // throws, and all is rolled back
  scene.end(tx);
}

int main(int argc, char** argv) { return play({argv, argv + argc}, transfer); }
