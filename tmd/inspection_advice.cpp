#include "tmd/inspection_advice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "xa/ids.hpp"
#include "xa/tmd.pb.h"

namespace tmd::daemon {
namespace {

struct Advice {
  std::string why;
  std::string next;
};

// One word for a shell, and never an option.
std::string argument(const std::string& text) {
  std::string word = text.starts_with('-') ? "-- " : "";
  if (text.find_first_of("\"$`!") == std::string::npos && text.find("\\\\") == std::string::npos &&
      !text.ends_with('\\')) {
    return word + '"' + text + '"';
  }
  word += '\'';
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + '\'';
}

Advice on_unclaimed(const wire::Listing::Unclaimed& branch) {
  const std::string why = fmt::format("tmd leaves it alone because {}.", branch.reason());
  if (const std::optional<xa::BranchId> id = xa::BranchId::parse(branch.name())) {
    return {why, fmt::format("See: tmctl show {}. If its log is lost: tmctl rescue --config FILE "
                             "--log {}",
                             id->tx.str(), xa::log_name(id->tx.log))};
  }
  return {
      why,
      fmt::format(
          "Have its own manager finish it. If that is gone, learn the outcome first. Then write "
          "commit for abort if need be: tmctl abort --force --reason TEXT --resource {} {}",
          branch.resource(), argument(branch.name()))};
}

// While the outcome is open, any branch's trouble can be what this one waits for.
std::string notes_on(const wire::Transaction& transaction) {
  std::string notes;
  for (const wire::Branch& branch : transaction.branches()) {
    if (branch.note().empty()) continue;
    notes += fmt::format(" On \"{}\": {}.", branch.resource(), branch.note());
  }
  return notes;
}

Advice on_own(const wire::Transaction& transaction) {
  const bool with_client = std::ranges::all_of(transaction.branches(), [](const wire::Branch& b) {
    return b.state() != wire::Branch::PENDING && b.state() != wire::Branch::RETURNED;
  });
  const std::string notes = notes_on(transaction);
  if (transaction.outcome() == wire::IN_PROGRESS && with_client) {
    return {fmt::format("Its client, {}, has not finished it. tmd takes over at its timeout.",
                        transaction.client()),
            fmt::format("Wait, or: tmctl abort {} --reason TEXT", transaction.id())};
  }
  if (transaction.outcome() == wire::IN_PROGRESS) {
    return {"tmd needs an answer from each of its databases to learn the outcome." + notes,
            "Bring back the database that is not ready in: tmctl status"};
  }
  if (transaction.outcome() == wire::COMMITTED || transaction.outcome() == wire::ROLLED_BACK) {
    const bool commits = transaction.outcome() == wire::COMMITTED;
    return {
        fmt::format("It is decided to {}, and this branch has yet to follow.{}",
                    commits ? "commit" : "roll back", notes),
        fmt::format("To retry now, ending any connection that has it: tmctl {} {} --reason TEXT",
                    commits ? "commit" : "abort", transaction.id())};
  }
  return {"Its outcome is mixed or unknown." + notes, "tmctl show " + transaction.id()};
}

Advice on_party(const wire::Listing& listing, const std::string& resource,
                const wire::Party& party) {
  if (party.branch().empty()) {
    if (!party.prepared()) return {"It is not one of tmd's transactions.", party.next()};
    return {"It has no connection, and the server does not say which prepared XID it is.",
            "See the candidates in: tmctl list"};
  }
  for (const wire::Listing::Unclaimed& branch : listing.unclaimed()) {
    if (branch.resource() == resource && branch.name() == party.branch()) {
      return on_unclaimed(branch);
    }
  }
  if (const std::optional<xa::BranchId> id = xa::BranchId::parse(party.branch())) {
    const std::string name = id->tx.str();
    for (const wire::Transaction& transaction : listing.transactions()) {
      if (transaction.id() == name) return on_own(transaction);
    }
  }
  return {"It has just ended, or tmd's scan has not come to it.",
          "Look again. If it stays: tmctl status"};
}

}  // namespace

void advise(const wire::Listing& listing, wire::Inspection& inspection) {
  for (wire::Inspection::Database& database : *inspection.mutable_databases()) {
    for (wire::Party& party : *database.mutable_parties()) {
      const Advice advice = on_party(listing, database.resource(), party);
      party.set_why(advice.why);
      party.set_next(advice.next);
    }
  }
}

void add_daemon_checks(const wire::Status& status, wire::Inspection& inspection) {
  for (wire::Inspection::Database& database : *inspection.mutable_databases()) {
    for (const wire::Status::Resource& resource : status.resources()) {
      if (resource.name() != database.resource() || !database.trouble().empty()) continue;
      const std::string& trouble =
          status.log_trouble().empty() ? resource.trouble() : status.log_trouble();
      if (trouble.empty()) continue;
      wire::Diagnosis& check = *database.add_checks();
      check.set_subject("daemon");
      check.set_grade(wire::Diagnosis::FAULT);
      check.set_finding(trouble);
      check.set_cost("No new transaction can use this resource.");
      check.set_remedy("Mend any fault above. The runbook covers a restored database or log.");
    }
  }
}

}  // namespace tmd::daemon
