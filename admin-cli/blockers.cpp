// tmctl blockers: who holds the locks that others wait for, why, and what is safe to do.
#include <algorithm>

#include "admin-cli/dba.hpp"
#include "admin-cli/party_view.hpp"

namespace tmd::cli {
namespace {

// One that only waits is shown under its blocker, if that is known.
bool has_own_entry(const Findings& database, const wire::Party& party) {
  const auto linked = [](const wire::Party& waiter, const wire::Party& holder) {
    return std::ranges::count(waiter.blocked_by(), holder.key()) > 0;
  };
  const auto& all = database.parties();
  return std::ranges::any_of(all, [&](const wire::Party& other) { return linked(other, party); }) ||
         std::ranges::none_of(all, [&](const wire::Party& other) { return linked(party, other); });
}

std::string entries(const wire::Inspection& inspection) {
  std::string text;
  for (const bool waiting : {false, true}) {
    for (const Findings& database : inspection.databases()) {
      for (const wire::Party& party : database.parties()) {
        if (party.has_wanted() != waiting || !has_own_entry(database, party)) continue;
        text += (text.empty() ? "" : "\n") + to_text(party_table(database, party));
      }
    }
  }
  return text;
}

std::string deadlocks(const wire::Inspection& inspection) {
  std::string text;
  for (const wire::Inspection::Deadlock& deadlock : inspection.deadlocks()) {
    const std::string ago = age(xa::Duration(deadlock.age_ms()));
    text += '\n' + to_text({{"deadlock", deadlock.cycle()},
                            {"victim", deadlock.victim().empty()
                                           ? "none so far"
                                           : deadlock.victim() + ", " + ago + " ago"}});
  }
  return text;
}

}  // namespace

void blockers(const GlobalOptions& global, const std::string& table) {
  wire::Inspection inspection = inspect(global, wire::InspectionRequest::ACTIVITY);
  keep_blockers(inspection, table);
  if (global.json) return print(to_json(inspection));

  std::string text = entries(inspection);
  const std::string unseen = caveats(inspection);
  if (text.empty()) {
    text = table.empty() ? "Nothing waits for a lock, and nothing is prepared"
                         : "Nothing holds or waits for a table \"" + xa::printable(table) + '"';
    text += unseen.empty() ? ".\n" : ", as far as tmd can see.\n";
  }
  print(text + deadlocks(inspection) + (unseen.empty() ? "" : '\n' + unseen));
}

}  // namespace tmd::cli
