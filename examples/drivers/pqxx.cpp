// A transfer whose PostgreSQL half is libpqxx code that knows nothing of tmd.
#include <tmd/pqxx.hpp>

#include "examples/transfer/mysql_database.hpp"
#include "scene.hpp"

void debit(pqxx::transaction_base& work) { work.exec(kDebit); }

// A step that may fail without spoiling the rest.
void try_to_count_the_sale(pqxx::dbtransaction& work) try {
  pqxx::subtransaction attempt(work);
  attempt.exec("UPDATE statistics SET sales = sales + 1");
  attempt.commit();
} catch (const pqxx::undefined_table&) {
  std::cout << "no statistics are kept here\n";
}

void transfer(const Scene& scene) {
  const Login& login = scene.orders;
  pqxx::connection connection("host=" + login.host + " port=" + login.port + " user=" + login.user +
                              " dbname=" + login.database);
  MysqlDatabase stock(scene.stock);

  tmd::Transaction tx = scene.client.begin();
  tmd::PqxxBranch orders(tx, login.resource, connection);  // in place of pqxx::work
  tx.enlist(stock.resource, stock.handle());
  stock.execute(kCredit);
  debit(orders);
  try_to_count_the_sale(orders);
  if (scene.strays()) orders.commit();  // throws, and all is rolled back
  scene.end(tx);
}

int main(int argc, char** argv) { return play({argv, argv + argc}, transfer); }
