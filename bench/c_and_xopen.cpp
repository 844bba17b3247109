// bench/c_and_xopen.cpp: transfers through the C API, through TX, and with a switch.
//
// The switch is the tests' own, which has no disk. So its row shows what tmd adds, and the classic
// path that it forces has a row beside it.
#include <fmt/format.h>
#include <tmd/mysql.h>
#include <tmd/postgres.h>
#include <tmd/xopen/tx.h>

#include <cstdlib>
#include <memory>

#include <tmd/mysql.hpp>
#include <tmd/postgres.hpp>
#include <tmd/xopen.hpp>

#include "bench/figures.hpp"
#include "bench/interfaces.hpp"
#include "bench/methods.hpp"
#include "tests/switches/scripted.hpp"

namespace tmd::bench {
namespace {

// For TMD_OK and TX_OK alike.
void require_ok(int code) {
  if (code != 0) throw std::runtime_error(tmd_last_error()->message);
}

void move_money(PGconn* orders, MYSQL* stock, int row) {
  const std::unique_ptr<PGresult, decltype(&PQclear)> result(PQexec(orders, debit(row).c_str()),
                                                             PQclear);
  if (PQresultStatus(result.get()) != PGRES_COMMAND_OK) {
    throw std::runtime_error(PQerrorMessage(orders));
  }
  if (mysql_query(stock, credit(row).c_str()) != 0) throw std::runtime_error(mysql_error(stock));
}

Runner through_c(Arena& arena) {
  tmd_client* opened = nullptr;
  require_ok(tmd_client_open(arena.daemon().socket().c_str(), nullptr, &opened));
  return threads(
      [&arena, client = std::shared_ptr<tmd_client>(opened, tmd_client_free)](int number) {
        return [client, &desk = arena.desk(number)](int row) {
          tmd_transaction* tx = nullptr;
          require_ok(tmd_begin(client.get(), nullptr, &tx));
          const std::unique_ptr<tmd_transaction, void (*)(tmd_transaction*)> owner(
              tx, tmd_transaction_free);
          require_ok(tmd_enlist(tx, "orders", tmd_postgres(desk.orders.get()), nullptr));
          require_ok(tmd_enlist(tx, "stock", tmd_mysql(desk.stock.get()), nullptr));
          move_money(desk.orders.get(), desk.stock.get(), row);
          const auto start = Clock::now();
          require_ok(tmd_commit(tx, nullptr));
          return milliseconds_since(start);
        };
      });
}

// Each round has new threads, which open during the warm-up and close as they end.
Runner through_tx(Arena& arena) {
  const std::filesystem::path file = arena.daemon().folder() / "tx.toml";
  test::write_file(
      file,
      fmt::format("socket = '{}'\n[resources.orders]\nurl = '{}'\n[resources.stock]\nurl = '{}'",
                  arena.daemon().socket().string(), arena.orders.url(), arena.stock.url()));
  ::setenv("TMD_TX_CONFIG", file.c_str(), 1);
  return threads([](int /*client*/) {
    return [](int row) {
      require_ok(tx_open());
      require_ok(tx_begin());
      move_money(tmd_tx_postgres("orders"), tmd_tx_mysql("stock"), row);
      const auto start = Clock::now();
      require_ok(tx_commit());
      return milliseconds_since(start);
    };
  });
}

Runner with_a_switch(Arena& arena) {
  const std::string file = arena.daemon().folder() / "script";
  const std::string library = test::built_program("scripted_switch.so");
  const auto script = std::make_shared<test::SharedScript>(file, true);
  const std::string settings =
      fmt::format("library = '{}'\nsymbol = 'scripted_switch'\nopen = 'tmd:{}'", library, file);
  const Client client(arena.start_daemon("", {{"queue", "", settings}}).socket());
  const SwitchOptions options{library, "scripted_switch", nullptr, "app:" + file};
  return threads([&arena, client, options, script](int number) {
    return [client, options, script, &desk = arena.desk(number)](int row) {
      thread_local Switch queue(options);
      Transaction tx = client.begin();
      tx.enlist("orders", desk.orders.get());
      tx.enlist("stock", desk.stock.get());
      tx.enlist("queue", &queue);
      move_money(desk.orders.get(), desk.stock.get(), row);
      (*script)->write(1);
      return timed_commit(tx);
    };
  });
}

Runner on_the_classic_path(Arena& arena) {
  return through_tmd(arena, Client(arena.start_daemon("overlap = false").socket()));
}

}  // namespace

std::vector<Contender> c_and_xopen(Arena& arena) {
  return {{"C API", [&] { return through_c(arena); }},
          {"X/Open TX", [&] { return through_tx(arena); }},
          {"C++, classic path", [&] { return on_the_classic_path(arena); }},
          {"C++, and a switch", [&] { return with_a_switch(arena); }}};
}

}  // namespace tmd::bench
