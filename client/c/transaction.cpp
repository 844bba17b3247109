// client/c/transaction.cpp: clients and transactions in the C API.
#include <optional>
#include <utility>

#include "client/c/border.hpp"
#include "client/c/driver.hpp"
#include "client/c/options.hpp"

using namespace tmd;
using namespace tmd::c;

struct tmd_transaction {
  explicit tmd_transaction(Transaction begun) : owned(std::move(begun)), tx(*owned) {}
  explicit tmd_transaction(Transaction* lent) : tx(*lent) {}

  std::optional<Transaction> owned;  // unless tmd_run() has it
  Transaction& tx;
  std::string token;
};

namespace {

constexpr int kDefaultAttempts = 10;

struct HeldReceipt : tmd_receipt {
  explicit HeldReceipt(Receipt source) : tmd_receipt{}, receipt(std::move(source)) {
    id = receipt.id.c_str();
    pending = names.data();
  }

  Receipt receipt;
  std::vector<const char*> names = c_strings(receipt.pending);
};

template <class Commit>
tmd_status with_receipt(tmd_receipt** result, Commit commit) {
  if (result) *result = nullptr;
  return guarded([&] {
    Receipt receipt = commit();
    if (result) *result = new HeldReceipt(std::move(receipt));
  });
}

Transaction& of(tmd_transaction* transaction) { return required(transaction, "transaction")->tx; }

}  // namespace

const char* tmd_version() { return TMD_VERSION; }

tmd_status tmd_client_open(const char* address, const tmd_client_options* options,
                           tmd_client** client) {
  return guarded([&] {
    tmd_client*& result = cleared(client, "client");
    result = new tmd_client{Client(required(address, "address"), from_c(options))};
  });
}

void tmd_client_free(tmd_client* client) {
  guarded([&] { delete client; });
}

tmd_status tmd_outcome_of(tmd_client* client, const char* id, tmd_outcome* outcome) {
  return guarded([&] {
    *required(outcome, "outcome") = TMD_IS_UNKNOWN;
    *outcome = to_c(required(client, "client")->client.outcome(required(id, "id")));
  });
}

const char* tmd_outcome_name(tmd_outcome outcome) {
  const std::string_view literal = to_string(static_cast<Outcome>(outcome));
  return literal.empty() ? "" : literal.data();
}

void tmd_receipt_free(tmd_receipt* receipt) { delete static_cast<HeldReceipt*>(receipt); }

tmd_status tmd_begin(tmd_client* client, const tmd_transaction_options* options,
                     tmd_transaction** transaction) {
  return guarded([&] {
    tmd_transaction*& result = cleared(transaction, "transaction");
    result = new tmd_transaction(required(client, "client")->client.begin(from_c(options)));
  });
}

tmd_status tmd_snapshot(tmd_client* client, const tmd_source* sources, size_t count,
                        const tmd_transaction_options* options, tmd_transaction** transaction) {
  const auto enlist = [&](Transaction& tx) {
    for (const tmd_source& source : std::span(required(sources, "sources"), count)) {
      tx.enlist(required(source.resource, "resource"), borrow(source.handle));
    }
  };
  return guarded([&] {
    tmd_transaction*& result = cleared(transaction, "transaction");
    result =
        new tmd_transaction(required(client, "client")->client.snapshot(enlist, from_c(options)));
  });
}

void tmd_transaction_free(tmd_transaction* transaction) {
  if (transaction && transaction->owned) guarded([&] { delete transaction; });
}

const char* tmd_transaction_id(const tmd_transaction* transaction) {
  return transaction ? transaction->tx.id().c_str() : "";
}

tmd_status tmd_token(tmd_transaction* transaction, const char** token) {
  return guarded([&] {
    const char*& result = cleared(token, "token");
    std::string fresh = of(transaction).token();
    if (transaction->token.empty()) transaction->token = std::move(fresh);
    result = transaction->token.c_str();
  });
}

tmd_status tmd_expect_joins(tmd_transaction* transaction, unsigned joins) {
  return guarded([&] { of(transaction).expect_joins(joins); });
}

tmd_status tmd_enlist(tmd_transaction* transaction, const char* resource, tmd_handle handle,
                      const tmd_branch_options* options) {
  return guarded([&] {
    of(transaction).enlist(required(resource, "resource"), borrow(handle), from_c(options));
  });
}

tmd_status tmd_commit(tmd_transaction* transaction, tmd_receipt** receipt) {
  return with_receipt(receipt, [&] { return of(transaction).commit(); });
}

tmd_status tmd_commit_durable(tmd_transaction* transaction, tmd_receipt** receipt) {
  return with_receipt(receipt, [&] { return of(transaction).commit(Until::Durable); });
}

tmd_status tmd_finish(tmd_transaction* transaction, tmd_receipt** receipt) {
  return with_receipt(receipt, [&] { return of(transaction).finish(); });
}

tmd_status tmd_rollback(tmd_transaction* transaction) {
  return guarded([&] { of(transaction).rollback(); });
}

tmd_status tmd_run(tmd_client* client, tmd_body body, void* context,
                   const tmd_transaction_options* options, int attempts, tmd_receipt** receipt) {
  const auto attempt = [&](Transaction& tx) {
    tmd_transaction lent(&tx);
    const std::exception_ptr earlier = last_exception();
    const tmd_status status = body(&lent, context);
    if (status == TMD_OK) return;
    if (last_exception() != earlier && tmd_last_error()->status == status) throw Reported{status};
    throw Abandoned(status, {tx.id(), "the application gave up transaction " + tx.id()});
  };
  return with_receipt(receipt, [&] {
    required(body, "body");
    if (attempts < 0) refuse_argument("attempts", "is negative");
    return required(client, "client")
        ->client.run(attempt, from_c(options), attempts > 0 ? attempts : kDefaultAttempts);
  });
}
