// bench/connector_cpp.cpp: transfers with MySQL Connector/C++, a driver that can only block.
#include <memory>

#include <tmd/mysql.hpp>
#include <tmd/postgres.hpp>

#include "bench/interfaces.hpp"
#include "bench/methods.hpp"

namespace tmd::bench {

std::vector<Contender> connector_cpp(Arena& arena) {
  const auto equip = [&arena](const Client& client, int number) -> Method {
    return [client, &orders = arena.desk(number).orders,
            stock = std::make_shared<test::ConnectorSession>(arena.stock)](int row) {
      Transaction tx = client.begin();
      tx.enlist("orders", orders.get());
      tx.enlist("stock", stock->get());
      orders.exec(debit(row));
      stock->exec(credit(row));
      return timed_commit(tx);
    };
  };
  return {{"sql::Connection", [&arena, equip] {
             return threads(std::bind_front(equip, Client(arena.daemon().socket())));
           }}};
}

}  // namespace tmd::bench
