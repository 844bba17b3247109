// tmctl show: one transaction and each of its branches, or a branch that tmd leaves alone.
#include <fmt/format.h>

#include <algorithm>

#include "admin-cli/party_view.hpp"
#include "admin-cli/tables.hpp"
#include "admin-cli/transaction_view.hpp"

namespace tmd::cli {
namespace {

// The databases that have a branch of that name, each with it first and then whoever it blocks.
wire::Inspection sightings_of(const GlobalOptions& global, const std::string& name) {
  wire::Inspection inspection = inspect(global, wire::InspectionRequest::ACTIVITY);
  for (Findings& database : *inspection.mutable_databases()) {
    const auto all = std::exchange(*database.mutable_parties(), {});
    const auto branch = std::ranges::find(all, name, [](const auto& p) { return p.branch(); });
    if (branch == all.end() || name.empty()) continue;
    *database.add_parties() = *branch;
    for (const wire::Party& party : all) {
      if (std::ranges::count(party.blocked_by(), branch->key()) > 0)
        *database.add_parties() = party;
    }
  }
  return inspection;
}

std::string sighting_text(const wire::Inspection& sightings) {
  std::string text;
  for (const Findings& database : sightings.databases()) {
    if (database.parties().empty()) continue;
    text += (text.empty() ? "" : "\n") + to_text(party_table(database, database.parties(0)));
  }
  return text;
}

void show_foreign(const GlobalOptions& global, const std::string& name) {
  const wire::Inspection sightings = sightings_of(global, name);
  const std::string text = sighting_text(sightings);
  if (!text.empty()) return print(global.json ? to_json(sightings) : text + caveats(sightings));
  const bool all_read = std::ranges::all_of(
      sightings.databases(), [](const Findings& database) { return database.trouble().empty(); });
  std::string unseen = all_read ? "" : caveats(sightings);
  if (!unseen.empty()) unseen.pop_back();
  throw Failure(
      all_read ? Exit::Usage : Exit::Refused,
      xa::Problem(fmt::format("\"{}\" is not a transaction id, and no prepared branch of that name "
                              "was found",
                              name),
                  unseen, "\"tmctl list\" shows the names."));
}

bool is_unclaimed(const GlobalOptions& global, const std::string& name) {
  return std::ranges::any_of(listing_now(global).unclaimed(),
                             [&](const auto& branch) { return branch.name() == name; });
}

}  // namespace

void show(const GlobalOptions& global, const std::string& text) {
  const std::string name = plain_name(text);
  const std::optional<xa::TxId> id = transaction_named(name);
  if (!id) return show_foreign(global, name);
  const wire::Transaction found = inquire(global, *id);
  if (global.json) return print(to_json(found));
  print(to_text(*id, found));
  if (found.outcome() == wire::UNKNOWN && name != id->str() && is_unclaimed(global, name)) {
    print('\n' + sighting_text(sightings_of(global, name)));
  }
}

}  // namespace tmd::cli
