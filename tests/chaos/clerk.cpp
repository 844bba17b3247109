#include "tests/chaos/clerk.hpp"

#include <utility>

#include "tests/chaos/testimony.hpp"

namespace tmd::test {

Clerk::Clerk(Client client, Address orders, Address stock, MysqlDriver driver)
    : client_(std::move(client)),
      orders_(std::move(orders)),
      stock_(std::move(stock)),
      driver_(driver) {}

std::string Clerk::run(const Errand& errand) {
  if (broken_) teller_.emplace(orders_, stock_, driver_);
  broken_ = false;

  Transaction tx = client_.begin(errand.options);
  testify_begun(tx.id(), *errand.route, errand.until);
  const std::optional<Receipt> receipt = end(tx, errand);
  const bool visible = receipt && receipt->pending.empty();
  inspect(teller_->orders, tx.id(), visible && errand.route->orders.writes);
  inspect(*teller_->stock, tx.id(), visible && errand.route->stock.writes);
  return tx.id();
}

void Clerk::work(Transaction& tx, const Errand& errand) {
  const auto enlist = [&](const Route::Side& side, Session& session) {
    tx.enlist(side.resource, hooked(borrow(session), errand.hooks), {.read_only = !side.writes});
  };
  const auto& [name, orders, stock] = *errand.route;
  const auto [account, amount] = errand.transfer;
  enlist(orders, teller_->orders);
  enlist(stock, *teller_->stock);
  if (orders.writes) book(teller_->orders, tx.id(), {account, -amount});
  if (stock.writes) book(*teller_->stock, tx.id(), {account, amount});
  if (errand.ending != Errand::Ending::CommitAfterError) return;
  try {
    teller_->orders.exec("SELECT 1 / 0");
  } catch (const SqlError&) {
    // A careless application goes on.
  }
}

std::optional<Receipt> Clerk::end(Transaction& tx, const Errand& errand) {
  Outcome outcome = Outcome::RolledBack;
  try {
    work(tx, errand);
    if (errand.ending != Errand::Ending::Rollback) {
      Receipt receipt = tx.commit(errand.until);
      testify_answer(tx.id(), Outcome::Committed);
      return errand.until == Until::Durable ? tx.finish() : receipt;
    }
    tx.rollback();
  } catch (const SqlError&) {
    tx.rollback();
  } catch (const RolledBack&) {
    outcome = Outcome::RolledBack;
  } catch (const OutcomeUnknown&) {
    outcome = Outcome::Unknown;
  } catch (const HeuristicMixed&) {
    outcome = Outcome::Mixed;
  }
  testify_answer(tx.id(), outcome);
  return std::nullopt;
}

void Clerk::inspect(Session& session, const std::string& id, bool must_be_visible) {
  const Connection::State state = borrow(session)->state();
  if (state == Connection::State::Broken) broken_ = true;
  if (state == Connection::State::InTransaction) {
    testify_breach(id, "it left a connection in a transaction");
    broken_ = true;
  }
  if (!must_be_visible) return;
  try {
    if (session.exec("SELECT 1 FROM ledger WHERE id = '" + id + "'").empty()) {
      testify_breach(id, "its receipt had nothing pending, but its work was not visible");
    }
  } catch (const SqlError&) {
    broken_ = true;
  }
}

}  // namespace tmd::test
