#include "tests/chaos/audit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "xa/ids.hpp"

namespace tmd::test {
namespace {

Books::Side read_side(const Address& database) {
  const auto session = connect(database);
  Books::Side side;
  for (const auto& row : session->exec("SELECT id, amount FROM ledger")) {
    side.ledger[row[0]] = std::stoll(row[1]);
  }
  side.gain = session->number("SELECT SUM(balance) FROM accounts") - kAccounts * kOpeningBalance;
  return side;
}

void audit_side(std::string_view name, const Books::Side& side, const Testimony& testimony,
                Findings& findings) {
  std::int64_t entered = 0;
  for (const auto& [id, amount] : side.ledger) {
    entered += amount;
    if (!testimony.contains(id)) findings.push_back(fmt::format("{}: no client began it", id));
  }
  if (entered != side.gain) {
    findings.push_back(
        fmt::format("{} gained {}, but its ledger says {}", name, side.gain, entered));
  }
}

// What is wrong with a transaction that is in at least one ledger.
std::string split(const std::string& id, const Route& route, const Books& books) {
  const bool in_orders = books.orders.ledger.contains(id);
  const bool in_stock = books.stock.ledger.contains(id);
  if (in_orders != route.orders.writes) return in_orders ? "it is in orders" : "orders lacks it";
  if (in_stock != route.stock.writes) return in_stock ? "it is in stock" : "stock lacks it";
  if (in_orders && in_stock && books.orders.ledger.at(id) + books.stock.ledger.at(id) != 0) {
    return "it gave another amount than it took";
  }
  return {};
}

Findings audit_transaction(const std::string& id, const History& history, const Books& books,
                           xa::Time horizon) {
  Findings findings = history.breaches;
  const bool committed = books.mention(id);
  if (std::string wrong = committed ? split(id, *history.route, books) : ""; !wrong.empty()) {
    findings.push_back(std::move(wrong));
  }

  const Outcome truth = committed ? Outcome::Committed : Outcome::RolledBack;
  const auto refute = [&](std::string_view source, Outcome said) {
    findings.push_back(
        fmt::format("{} \"{}\", but it is {}", source, to_string(said), to_string(truth)));
  };
  for (const Outcome said : history.answers) {
    const bool may_not_know = history.answers.size() == 1;  // finish() comes after a promise
    if (said != truth && !(said == Outcome::Unknown && may_not_know)) {
      refute("its client was told", said);
    }
  }
  for (const Outcome said : history.inquiries) {
    if (said != truth && said != Outcome::Unknown && said != Outcome::InProgress) {
      refute("outcome() said", said);
    }
  }
  // A rollback may leave no trace, but a commit always has a record or a witness.
  const bool remembered = xa::TxId::parse(id).value_or(xa::TxId{}).begun >= horizon;
  const Outcome last = history.inquiries.back();
  if (last == Outcome::InProgress || (last == Outcome::Unknown && committed && remembered)) {
    refute("in the end outcome() said", last);
  }
  return findings;
}

}  // namespace

Books read_books(const Bank& bank) { return {read_side(bank.orders), read_side(bank.stock)}; }

Findings leftovers(const Bank& bank, const std::string& socket) {
  Findings findings;
  for (const std::string& branch : bank.prepared()) findings.push_back(branch + " is prepared");
  for (const Address& database : {bank.orders, bank.stock}) {
    const Rows free = connect(database)->exec("SELECT id FROM accounts FOR UPDATE SKIP LOCKED");
    if (const auto locked = kAccounts - std::ssize(free); locked > 0) {
      findings.push_back(fmt::format("{} accounts are locked in {}", locked, database.database));
    }
  }
  const Finished list = run({.arguments = {built_program("tmctl"), "--socket", socket, "list"}});
  if (list.status != 0 || list.out.find("tmd1-") != std::string::npos) {
    findings.push_back("tmctl list says:\n" + list.out + list.err);
  }
  return findings;
}

void inquire_about_all(Testimony& testimony, const std::string& socket) {
  const Client client(socket, {.connect_timeout = kPatience});
  auto patience = kPatience;
  for (auto& entry : testimony) {
    Outcome outcome = Outcome::InProgress;
    const auto decided = [&] {
      outcome = client.outcome(entry.first);
      return outcome != Outcome::InProgress;
    };
    if (!eventually(decided, patience)) patience = {};  // the others have had that time too
    entry.second.inquiries.push_back(outcome);
  }
}

Findings audit(const Testimony& testimony, const Books& books, xa::Time horizon) {
  Findings findings;
  audit_side("orders", books.orders, testimony, findings);
  audit_side("stock", books.stock, testimony, findings);
  for (const auto& [id, history] : testimony) {
    for (const std::string& finding : audit_transaction(id, history, books, horizon)) {
      findings.push_back(fmt::format("{} ({}): {}", id, history.route->name, finding));
    }
  }
  return findings;
}

}  // namespace tmd::test
