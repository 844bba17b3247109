// A driver that reconnects inside a transaction: it votes no, and nothing commits by itself.
#include <cppconn/connection.h>

#include <tmd/mysql.hpp>
#include <tmd/postgres.hpp>

#include "tests/fixtures/checks.hpp"
#include "tests/support/proxy.hpp"

namespace tmd::test {
namespace {

class Reconnecting : public BankTest {
 protected:
  // Loses the connection in a lone writer, in one of two, and in a reader beside a writer. Each
  // time the application calls `revive` and writes again. It must be able to revive it after the
  // end.
  void expect_no_votes(Proxy& link, Session& session, const std::function<void()>& revive) {
    const bool is_postgres = &link == &orders_link;
    const std::string resource = is_postgres ? "orders" : "stock";
    Session& other = is_postgres ? *teller.stock : teller.orders;
    for (const auto& [alone, read_only] : {std::pair(true, false), {false, false}, {false, true}}) {
      Transaction tx = client.begin();
      tx.enlist(resource, borrow(session), {.read_only = read_only});
      if (!read_only) book(session, tx.id(), {});
      if (!alone) {
        tx.enlist(is_postgres ? "stock" : "orders", borrow(other));
        book(other, tx.id(), {.amount = -10});
      }
      link.cut();
      for (int attempts = 0; attempts < 3; ++attempts) {
        EXPECT_THROW(book(session, tx.id(), {}), SqlError);
        revive();
      }
      EXPECT_EQ(failed_commit(tx).resource(), resource);
      expect_rolled_back(tx.id());
      if (!eventually([&] { return revive(), condition_of(session) == Condition::Idle; })) {
        FAIL() << "the connection did not come back";
      }
    }
  }

  Proxy orders_link{bank.orders.port};
  Proxy stock_link{bank.stock.port};
};

TEST_F(Reconnecting, Libpq) {
  PostgresSession session(bank.orders.via(orders_link.port()));
  expect_no_votes(orders_link, session, [&] {
    if (PQstatus(session.get()) == CONNECTION_BAD) PQreset(session.get());
  });
}

TEST_F(Reconnecting, ASessionThatWasSetUpInsideTheBranchIsNotHandedBack) {
  Transaction tx = client.begin();
  teller.stage(tx);
  PQreset(teller.orders.get());
  teller.orders.exec("SET search_path = tenant");
  failed_commit(tx);
  EXPECT_EQ(condition_of(teller.orders), Condition::Broken);
}

TEST_F(Reconnecting, ConnectorC) {
  MysqlSession session(bank.stock.via(stock_link.port()));
  const my_bool on = 1;
  mysql_options(session.get(), MYSQL_OPT_RECONNECT, &on);
  expect_no_votes(stock_link, session, [] {});
  expect_no_votes(stock_link, session, [&] {
    mysql_options(session.get(), MYSQL_OPT_RECONNECT, &on);
    mysql_ping(session.get());
  });
}

// What is left if a driver gets past tmd's guard, as one of the application's own may.
TEST_F(Reconnecting, ANewMysqlSessionVotesNo) {
  for (const bool alone : {true, false}) {
    Teller own(bank.orders, bank.stock.via(stock_link.port()));
    MYSQL* handle = dynamic_cast<MysqlSession&>(*own.stock).get();
    Transaction tx = client.begin();
    alone ? tx.enlist("stock", handle) : own.stage(tx);
    const unsigned long first = mysql_thread_id(handle);
    handle->options.reconnect = 1;
    handle->options.protocol = MYSQL_PROTOCOL_DEFAULT;
    stock_link.cut();
    ASSERT_TRUE(
        eventually([&] { return mysql_ping(handle) == 0 && mysql_thread_id(handle) != first; }));
    EXPECT_THAT(failed_commit(tx).what(), testing::HasSubstr("reconnect"));
    expect_rolled_back(tx.id());
  }
}

// close() is final for an sql::Connection, so each round has a new one.
TEST_F(Reconnecting, ConnectorCpp) {
  const std::vector<std::pair<bool, std::function<void(sql::Connection&)>>> habits{
      {true, [](sql::Connection&) {}},
      {true, [](sql::Connection& connection) { connection.isValid(); }},
      {false, [](sql::Connection& connection) { connection.reconnect(); }}};
  for (const auto& [reconnects, habit] : habits) {
    for (const bool alone : {true, false}) {
      ConnectorSession session(bank.stock.via(stock_link.port()), reconnects);
      const auto comes_back = [&, &habit = habit] {
        habit(*session.get());
        return condition_of(session) == Condition::Idle;
      };

      // Between transactions it reconnects as ever.
      client.run([&](Transaction& tx) { tx.enlist("stock", session.get()); });
      stock_link.cut();
      ASSERT_TRUE(eventually(comes_back));

      Transaction tx = client.begin();
      tx.enlist("stock", session.get());
      if (!alone) tx.enlist("orders", teller.orders.get());
      stock_link.cut();
      for (int attempts = 0; attempts < 3; ++attempts) {
        EXPECT_THROW(book(session, tx.id(), {}), SqlError);
        habit(*session.get());
      }
      EXPECT_EQ(failed_commit(tx).resource(), "stock");
      expect_rolled_back(tx.id());
    }
  }
}

}  // namespace
}  // namespace tmd::test
