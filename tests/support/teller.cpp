// tests/support/teller.cpp: transfers through the public client library.
#include "tests/support/teller.hpp"

#include <iostream>
#include <stdexcept>

#include <tmd/mysql.hpp>
#include <tmd/postgres.hpp>

namespace tmd::test {
namespace {

template <class Handle>
std::unique_ptr<Connection> borrow_handle(Handle* handle) {
  return Driver<Handle>::borrow(handle);
}

std::unique_ptr<Session> connect_with(MysqlDriver driver, const Address& address) {
  if (driver == MysqlDriver::Connector) return std::make_unique<ConnectorSession>(address);
  return connect(address);
}

Outcome answer_to(const std::function<void()>& work) try {
  work();
  return Outcome::Committed;
} catch (const RolledBack&) {
  return Outcome::RolledBack;
} catch (const OutcomeUnknown&) {
  return Outcome::Unknown;
} catch (const HeuristicMixed&) {
  return Outcome::Mixed;
}

}  // namespace

std::unique_ptr<Connection> borrow(Session& session) {
  if (auto* postgres = dynamic_cast<PostgresSession*>(&session)) {
    return borrow_handle(postgres->get());
  }
  if (auto* mysql = dynamic_cast<MysqlSession*>(&session)) return borrow_handle(mysql->get());
  return borrow_handle(dynamic_cast<ConnectorSession&>(session).get());
}

Teller::Teller(const Address& orders_address, const Address& stock_address, MysqlDriver driver)
    : orders(orders_address), stock(connect_with(driver, stock_address)) {}

void Teller::enlist(Transaction& tx, const Hooks& hooks) {
  const auto watched = [&](Session& session) {
    return hooks.empty() ? borrow(session) : hooked(borrow(session), hooks);
  };
  tx.enlist("orders", watched(orders));
  tx.enlist("stock", watched(*stock));
}

void Teller::stage(Transaction& tx, const Transfer& transfer, const Hooks& hooks) {
  enlist(tx, hooks);
  book(orders, tx.id(), {transfer.account, -transfer.amount});
  book(*stock, tx.id(), transfer);
}

Receipt Teller::transfer(const Client& client, const Transfer& transfer, const Hooks& hooks) {
  Transaction tx = client.begin();
  stage(tx, transfer, hooks);
  return tx.commit();
}

ForkedTransfer::ForkedTransfer(const Bank& bank, const std::filesystem::path& socket,
                               const Hooks& hooks, const Transfer& transfer,
                               const TransactionOptions& options, MysqlDriver driver)
    : Process([&] {
        Teller teller(bank, driver);
        const Client client(socket);
        Transaction tx = client.begin(options);
        std::cout << tx.id() << std::endl;
        const Outcome outcome = answer_to([&] {
          teller.stage(tx, transfer, hooks);
          tx.commit();
        });
        std::cout << to_string(outcome) << std::endl;
      }) {}

std::string ForkedTransfer::transaction_id() const {
  const auto begun = [this] { return out().find('\n') != std::string::npos; };
  if (!eventually([&] { return begun() || !running(); }) || !begun()) {
    throw std::runtime_error("a forked client did not begin: " + err());
  }
  return out().substr(0, out().find('\n'));
}

Outcome ForkedTransfer::answer() const {
  if (wait() == 1) throw std::runtime_error("a forked client failed: " + err());
  for (const Outcome outcome : {Outcome::Committed, Outcome::RolledBack, Outcome::Mixed}) {
    if (out().ends_with("\n" + std::string(to_string(outcome)) + "\n")) return outcome;
  }
  return Outcome::Unknown;
}

}  // namespace tmd::test
