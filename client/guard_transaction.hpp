// client/guard_transaction.hpp: the local transactions of tmd::Guard and tmd::Inbox, on an
// application's connection.
#pragma once

#include <tmd/guard.hpp>

#include <vector>

#include "adapters/guard/sql.hpp"

namespace tmd::client {

UsageError guard_misuse(Misuse misuse, std::string summary, std::string hint = {});

// One after another. It rolls back what it has not committed, and throws as a Guard does.
class GuardTransaction {
 public:
  GuardTransaction(const Guard::Borrow& borrow, const GuardOptions& options);
  GuardTransaction(const GuardTransaction&) = delete;
  GuardTransaction& operator=(const GuardTransaction&) = delete;
  ~GuardTransaction() { rollback(); }

  Dialect dialect() const { return connection_->dialect(); }

  void begin(Isolation isolation);
  std::vector<std::vector<std::string>> run(const std::string& statement);

  // Around the application's own statements.
  void start_work();
  void end_work(bool undo);

  void commit();
  void rollback() noexcept;

 private:
  Result attempt(const std::string& statement) noexcept;
  bool lost(const DatabaseError& error) const;

  std::unique_ptr<Connection> connection_;
  bool open_ = false;

 public:
  const guard::Sql sql;
};

// In a transaction of its own.
Guarded guarded_call(GuardTransaction& tx, const GuardOptions& options, std::string_view id,
                     guard::Call call, const Guard::Work& work);

}  // namespace tmd::client
