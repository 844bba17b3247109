#include "tests/chaos/clerk.hpp"

#include <utility>

#include "tests/chaos/testimony.hpp"

namespace tmd::test {
namespace {

// Checks what tmd promises of a connection after a transaction. Returns whether it is still usable.
bool inspect(Session& session, const std::string& id, bool must_be_visible) try {
  const Connection::State state = borrow(session)->state();
  if (state == Connection::State::InTransaction) {
    testify_breach(id, "it left a connection in a transaction");
    return false;
  }
  if (must_be_visible && session.exec("SELECT 1 FROM ledger WHERE id = '" + id + "'").empty()) {
    testify_breach(id, "its receipt had nothing pending, but its work was not visible");
  }
  return state != Connection::State::Broken;
} catch (const SqlError&) {
  return false;
}

Outcome conclusion_of(Part& part) try { return part.wait(); } catch (const UsageError&) {
  part.rollback();  // it had not got as far as its prepare
  return Outcome::RolledBack;
}

}  // namespace

Clerk::Clerk(Client client, Address orders, Address stock, MysqlDriver driver)
    : client_(std::move(client)),
      orders_address_(std::move(orders)),
      stock_address_(std::move(stock)),
      driver_(driver) {}

std::string Clerk::run(const Errand& errand) {
  if (!orders_) orders_ = connect(orders_address_);
  if (!stock_) {
    stock_ = driver_ == MysqlDriver::C ? connect(stock_address_)
                                       : std::make_unique<ConnectorSession>(stock_address_);
  }

  Transaction tx = client_.begin(errand.options);
  testify_begun(tx.id(), *errand.route, errand.until);
  const std::optional<Receipt> receipt = end(tx, errand);
  for (Part& part : std::exchange(parts_, {})) {
    const Outcome outcome = conclusion_of(part);
    if (outcome != Outcome::Unknown) testify_inquiry(tx.id(), outcome);
  }
  const bool visible = receipt && receipt->pending.empty();
  if (!inspect(*orders_, tx.id(), visible && errand.route->orders.writes)) orders_.reset();
  if (!inspect(*stock_, tx.id(), visible && errand.route->stock.writes)) stock_.reset();
  return tx.id();
}

void Clerk::work(Transaction& tx, const Errand& errand) {
  const auto enlist = [&](const Route::Side& side, Session& session) {
    auto connection = hooked(borrow(session), errand.hooks);
    const BranchOptions options{.read_only = !side.writes};
    if (!side.joins) return tx.enlist(side.resource, std::move(connection), options);
    parts_.push_back(client_.join(tx.token(), {.patience = errand.options.patience}));
    parts_.back().enlist(side.resource, std::move(connection), options);
  };
  const auto& [name, orders, stock] = *errand.route;
  const auto [account, amount] = errand.transfer;
  enlist(orders, *orders_);
  enlist(stock, *stock_);
  if (orders.writes) book(*orders_, tx.id(), {account, -amount});
  if (stock.writes) book(*stock_, tx.id(), {account, amount});
  try {
    if (errand.ending == Errand::Ending::CommitAfterError) orders_->exec("SELECT 1 / 0");
  } catch (const SqlError&) {
    // A careless application goes on.
  }
  for (Part& part : parts_) {
    try {
      part.prepare();
      if (errand.parts_leave) part.leave();
    } catch (const RolledBack&) {
      testify_inquiry(tx.id(), Outcome::RolledBack);  // and the initiator commits all the same
    }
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
  } catch (const JoinRefused&) {
    tx.rollback();
  } catch (const Unavailable&) {
    tx.rollback();
  } catch (const RolledBack&) {
    tx.rollback();  // if it came from a Part
  } catch (const OutcomeUnknown&) {
    outcome = Outcome::Unknown;
  } catch (const HeuristicMixed&) {
    outcome = Outcome::Mixed;
  }
  testify_answer(tx.id(), outcome);
  return std::nullopt;
}

}  // namespace tmd::test
