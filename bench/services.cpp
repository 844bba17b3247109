// bench/services.cpp: transfers whose sides are two services', and transfers from Node.js.
#include <chrono>

#include <tmd/mysql.hpp>
#include <tmd/postgres.hpp>

#include "bench/interfaces.hpp"
#include "tests/support/node.hpp"

namespace tmd::bench {
namespace {

// One thread plays both processes, so no call between them is counted. The joiner's prepare is.
Method joining(Arena& arena, const Client& client, int number) {
  return [client, &desk = arena.desk(number)](int row) {
    Transaction tx = client.begin();
    tx.enlist("orders", desk.orders.get());
    desk.orders.exec(debit(row));
    Part part = client.join(tx.token());
    part.enlist("stock", desk.stock.get());
    desk.stock.exec(credit(row));
    const auto start = std::chrono::steady_clock::now();
    part.prepare();
    tx.commit();
    const std::chrono::duration<double, std::milli> taken =
        std::chrono::steady_clock::now() - start;
    part.wait();
    return taken.count();
  };
}

Runner from_node(Arena& arena, const std::string& way) {
  const std::string socket = arena.daemon().folder() / "http.sock";
  if (way == "tmd") arena.start_daemon("[http]\nsocket = '" + socket + "'");
  return outsider(arena, test::node("bench/node/contender.js", {way, socket}));
}

}  // namespace

std::vector<Contender> services(Arena& arena) {
  return {
      {"C++, with a join",
       [&arena] {
         return threads(std::bind_front(joining, std::ref(arena), Client(arena.daemon().socket())));
       }},
      {"Node.js over HTTP", [&arena] { return from_node(arena, "tmd"); }},
      {"Node.js, two-phase by hand, no tmd", [&arena] { return from_node(arena, "by hand"); }}};
}

}  // namespace tmd::bench
