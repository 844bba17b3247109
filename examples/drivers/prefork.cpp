// A server that makes its tmd::Client first and forks a worker later, as gunicorn does.
#include <sys/wait.h>
#include <unistd.h>

#include "examples/transfer/mysql_database.hpp"
#include "examples/transfer/postgres_database.hpp"
#include "scene.hpp"

// The Client is the master's. The database connections must be the worker's own.
void work(const Scene& scene) {
  PostgresDatabase orders(scene.orders);
  MysqlDatabase stock(scene.stock);

  tmd::Transaction tx = scene.client.begin();
  tx.enlist(orders.resource, orders.handle());
  tx.enlist(stock.resource, stock.handle());
  orders.execute(kDebit);
  stock.execute(kCredit);
  if (scene.strays()) stock.execute("COMMIT");  // throws, and all is rolled back
  scene.end(tx);
}

void serve(const Scene& scene) {
  scene.client.begin().rollback();  // fails early if tmd is not there

  const pid_t worker = fork();
  if (worker == 0) return work(scene);
  int status = 0;
  if (worker < 0 || waitpid(worker, &status, 0) < 0 || status != 0) {
    throw std::runtime_error("the worker failed");
  }
}

int main(int argc, char** argv) { return play({argv, argv + argc}, serve); }
