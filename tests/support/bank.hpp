// tests/support/bank.hpp: two databases whose books must agree.
//
// Each has accounts(id, balance) and ledger(id, amount). A transfer takes from an account in
// "orders", gives to the same account in "stock", and enters its transaction's id in both ledgers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/support/daemon.hpp"
#include "tests/support/servers.hpp"

namespace tmd::test {

inline constexpr int kAccounts = 100;  // numbered from 1
inline constexpr std::int64_t kOpeningBalance = 1000;

struct Transfer {
  int account = 1;
  std::int64_t amount = 10;
};

void create_books(const Address& database);

// Does so in a new database, whose name is `name` and a number.
Address open_books(const Server& server, const std::string& name);

// One side of a transfer: changes the balance by `change.amount`, and enters that under `id`.
void book(Session& session, const std::string& id, const Transfer& change);

// These see only committed work, on a connection of their own.
std::int64_t balance(const Address& database, int account = 1);
bool in_ledger(const Address& database, const std::string& id);

// Whether a transaction holds the account's row.
bool is_locked(const Address& database, int account = 1);

struct Bank {
  // Creates two databases that no daemon has seen.
  Bank(const Server& postgres, const Server& mysql);

  // The resources "orders" and "stock", in that order.
  DaemonOptions daemon_options() const;

  // Empty if the ledgers hold the same transfers, and each side's balances match its ledger.
  std::vector<std::string> discrepancies() const;

  // The branches of any tmd that are prepared on either server.
  std::vector<std::string> prepared() const;

  const Server& orders_server;
  const Server& stock_server;
  Address orders;
  Address stock;
};

}  // namespace tmd::test
