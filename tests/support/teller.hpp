// tests/support/teller.hpp: an application that makes the bank's transfers through tmd.
#pragma once

#include <memory>

#include <tmd/client.hpp>

#include "tests/support/bank.hpp"
#include "tests/support/hooks.hpp"

namespace tmd::test {

enum class MysqlDriver { C, Connector };  // MYSQL* or sql::Connection*

// What Transaction::enlist() makes of the session's handle.
std::unique_ptr<Connection> borrow(Session& session);

// Owns a connection to each side, so each thread or forked client needs a Teller of its own.
struct Teller {
  Teller(const Address& orders_address, const Address& stock_address,
         MysqlDriver driver = MysqlDriver::C);
  explicit Teller(const Bank& bank, MysqlDriver driver = MysqlDriver::C)
      : Teller(bank.orders, bank.stock, driver) {}

  // Enlists "orders", then "stock". The hooks watch both.
  void enlist(Transaction& tx, const Hooks& hooks = {});

  // Enlists and does the work, which leaves only the commit.
  void stage(Transaction& tx, const Transfer& transfer = {}, const Hooks& hooks = {});

  // Begins, stages and commits.
  Receipt transfer(const Client& client, const Transfer& transfer = {}, const Hooks& hooks = {});

  PostgresSession orders;
  std::unique_ptr<Session> stock;
};

// A client in a process of its own, which hooks such as kill_self and pause_self can interrupt.
// It makes one transfer and prints the transaction's id, and then what commit() told it.
class ForkedTransfer : public Process {
 public:
  ForkedTransfer(const Bank& bank, const std::filesystem::path& socket, const Hooks& hooks,
                 const Transfer& transfer = {}, const TransactionOptions& options = {},
                 MysqlDriver driver = MysqlDriver::C);

  // Waits until the transaction has begun.
  std::string transaction_id() const;

  // Waits for the process to end. Unknown also if it was killed before it had an answer.
  Outcome answer() const;
};

}  // namespace tmd::test
