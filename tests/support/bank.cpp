// tests/support/bank.cpp: the bank's tables and its audit, in SQL that both dialects accept.
#include "tests/support/bank.hpp"

#include <fmt/format.h>

#include <atomic>
#include <map>

namespace tmd::test {

Address open_books(const Server& server, const std::string& name) {
  static std::atomic<int> count = 0;
  Address database = server.create_database(fmt::format("{}_{}", name, ++count));
  create_books(database);
  return database;
}

void create_books(const Address& database) {
  const auto session = connect(database);
  session->exec("CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT NOT NULL)");
  session->exec("CREATE TABLE ledger (id VARCHAR(64) PRIMARY KEY, amount BIGINT NOT NULL)");
  std::string rows;
  for (int id = 1; id <= kAccounts; ++id) rows += fmt::format(",({}, {})", id, kOpeningBalance);
  session->exec("INSERT INTO accounts VALUES " + rows.substr(1));
}

void book(Session& session, const std::string& id, const Transfer& change) {
  session.exec(fmt::format("UPDATE accounts SET balance = balance + {} WHERE id = {}",
                           change.amount, change.account));
  session.exec(fmt::format("INSERT INTO ledger VALUES ('{}', {})", id, change.amount));
}

std::int64_t balance(const Address& database, int account) {
  return connect(database)->number(
      fmt::format("SELECT balance FROM accounts WHERE id = {}", account));
}

bool in_ledger(const Address& database, const std::string& id) {
  return !connect(database)->exec(fmt::format("SELECT 1 FROM ledger WHERE id = '{}'", id)).empty();
}

bool is_locked(const Address& database, int account) {
  return connect(database)
      ->exec(fmt::format("SELECT 1 FROM accounts WHERE id = {} FOR UPDATE SKIP LOCKED", account))
      .empty();
}

Bank::Bank(const Server& postgres, const Server& mysql)
    : orders_server(postgres),
      stock_server(mysql),
      orders(open_books(postgres, "orders")),
      stock(open_books(mysql, "stock")) {}

DaemonOptions Bank::daemon_options() const {
  return {.resources = {{"orders", orders.url()}, {"stock", stock.url()}}};
}

std::vector<std::string> Bank::discrepancies() const {
  std::vector<std::string> found;
  std::map<std::string, std::map<std::string, std::int64_t>> entries;  // by id, then by database
  for (const Address& database : {orders, stock}) {
    const auto session = connect(database);
    for (const auto& row : session->exec("SELECT id, amount FROM ledger")) {
      entries[row[0]][database.database] = std::stoll(row[1]);
    }
    const std::int64_t opening = session->number(
        "SELECT SUM(balance) - (SELECT COALESCE(SUM(amount), 0) FROM ledger) FROM accounts");
    if (opening != kAccounts * kOpeningBalance) {
      found.push_back(fmt::format("the balances in {} do not match its ledger", database.database));
    }
  }
  for (const auto& [id, sides] : entries) {
    if (sides.size() == 1) {
      found.push_back(fmt::format("{} is only in {}", id, sides.begin()->first));
    } else if (sides.at(orders.database) + sides.at(stock.database) != 0) {
      found.push_back(fmt::format("{} gave another amount than it took", id));
    }
  }
  return found;
}

std::vector<std::string> Bank::prepared() const {
  std::vector<std::string> ours;
  for (const Server* server : {&orders_server, &stock_server}) {
    for (const std::string& name : server->prepared()) {
      if (name.starts_with("tmd1-")) ours.push_back(name);
    }
  }
  return ours;
}

}  // namespace tmd::test
