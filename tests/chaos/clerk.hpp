// tests/chaos/clerk.hpp: an application that makes transfers by any route, and testifies to them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/chaos/routes.hpp"
#include "tests/support/teller.hpp"

namespace tmd::test {

struct Errand {
  enum class Ending {
    Commit,
    Rollback,
    CommitAfterError,  // a statement fails on PostgreSQL, which then votes no
  };

  const Route* route = &kTwoPhase;
  Ending ending = Ending::Commit;
  Until until = Until::Visible;
  Transfer transfer;
  TransactionOptions options;
  Hooks hooks;
  bool parts_leave = false;  // once they have prepared, instead of waiting
};

class Clerk {
 public:
  Clerk(Client client, Address orders, Address stock, MysqlDriver driver = MysqlDriver::C);

  // Returns the transaction's id, whatever its outcome. It reconnects only where tmd has left a
  // connection visibly broken. Throws SqlError or Unavailable if it cannot begin.
  std::string run(const Errand& errand);

 private:
  void work(Transaction& tx, const Errand& errand);
  std::optional<Receipt> end(Transaction& tx, const Errand& errand);

  Client client_;
  Address orders_address_;
  Address stock_address_;
  MysqlDriver driver_;
  std::unique_ptr<Session> orders_;
  std::unique_ptr<Session> stock_;
  std::vector<Part> parts_;
};

}  // namespace tmd::test
