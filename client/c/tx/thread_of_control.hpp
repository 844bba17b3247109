// client/c/tx/thread_of_control.hpp: one thread's connections and transaction, between tx_open()
// and tx_close(). client/c/tx/tx.cpp makes the standard's states and codes of it.
//
// Invariant: a transaction has a branch on every resource, so that no work escapes it.
#pragma once

#include <chrono>
#include <exception>
#include <optional>
#include <string>

#include <tmd/xopen/tx.h>

#include "client/c/tx/profile.hpp"
#include "client/forks.hpp"

namespace tmd::c {

// Everything here throws tmd's errors.
class ThreadOfControl {
 public:
  explicit ThreadOfControl(Profile profile);

  // A child of fork() must not close its parent's connections, so there it is left as it is.
  static void operator delete(ThreadOfControl* thread, std::destroying_delete_t);
  static void operator delete(void* memory) { ::operator delete(memory); }
  bool inherited() const { return !origin_.is_here(); }

  TRANSACTION_CONTROL control = TX_UNCHAINED;
  TRANSACTION_TIMEOUT timeout = 0;

  bool in_transaction() const { return transaction_.has_value(); }
  void begin();

  // These need a transaction. The last two end it, whatever they throw.
  const std::string& id() const { return transaction_.value().id(); }
  const std::string& token();
  TRANSACTION_STATE state() const;
  void commit();
  void rollback();

  bool in_doubt(const std::string& resource) const;
  void* connection(const tmd_driver* driver, const char* resource) const;

 private:
  using Steady = std::chrono::steady_clock;

  void connect_broken();
  bool any_broken() const;
  void try_begin();
  Transaction take_transaction();

  client::Origin origin_;
  Profile profile_;
  Client client_;
  std::optional<Transaction> transaction_;  // after the profile: it goes before its connections
  Steady::time_point deadline_;
  std::string token_;
  std::exception_ptr failure_;  // why the transaction is rolled back already
};

}  // namespace tmd::c
