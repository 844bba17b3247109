// tmctl list: unfinished transactions, and prepared branches that the daemon leaves alone.
#include "admin-cli/tables.hpp"
#include "xa/ids.hpp"

namespace tmd::cli {
namespace {

// "orders done, stock pending"
std::string branch_states(const wire::Transaction& transaction) {
  std::string text;
  for (const wire::Branch& branch : transaction.branches()) {
    if (!text.empty()) text += ", ";
    text += branch.resource() + ' ' + words(wire::Branch::State_descriptor(), branch.state());
  }
  return text;
}

std::string transactions(const wire::Listing& listing) {
  if (listing.transactions().empty()) return "No unfinished transactions.\n";
  return to_text(transaction_table(listing));
}

std::string unclaimed(const wire::Listing& listing) {
  if (listing.unclaimed().empty()) return {};
  Table table{{"UNCLAIMED BRANCH", "RESOURCE", "LEFT ALONE BECAUSE"}};
  for (const wire::Listing::Unclaimed& branch : listing.unclaimed()) {
    table.push_back({branch.name(), branch.resource(), branch.reason()});
  }
  return '\n' + to_text(table);
}

}  // namespace

Table transaction_table(const wire::Listing& listing) {
  const xa::Time now{xa::Duration(listing.now())};
  Table table{{"TRANSACTION", "AGE", "OUTCOME", "CLIENT", "BRANCHES"}};
  for (const wire::Transaction& transaction : listing.transactions()) {
    const std::optional<xa::TxId> id = xa::TxId::parse(transaction.id());
    table.push_back({transaction.id(), id ? age(now - id->begun) : "",
                     words(wire::Outcome_descriptor(), transaction.outcome()), transaction.client(),
                     branch_states(transaction)});
  }
  return table;
}

wire::Listing listing_now(const GlobalOptions& global) {
  wire::Request request;
  request.mutable_list();
  return ask(global, request, wire::Response::kListing).listing();
}

void list(const GlobalOptions& global) {
  const wire::Listing listing = listing_now(global);
  print(global.json ? to_json(listing) : transactions(listing) + unclaimed(listing));
}

}  // namespace tmd::cli
