#include "admin-cli/party_view.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include <boost/algorithm/string/predicate.hpp>

namespace tmd::cli {
namespace {

std::string table_of(const wire::Party::Lock& lock) { return lock.schema() + '.' + lock.table(); }

bool concerns(const wire::Party& party, const std::string& table) {
  if (table.empty()) return party.has_wanted() || party.prepared();
  const auto on_table = [&](const wire::Party::Lock& lock) {
    return boost::iequals(lock.table(), table) || boost::iequals(table_of(lock), table);
  };
  return party.more_locks() || on_table(party.wanted()) ||
         std::ranges::any_of(party.locks(), on_table);
}

void narrow(Findings& database, const std::string& table) {
  std::set<std::string> kept;
  for (const wire::Party& party : database.parties()) {
    if (concerns(party, table)) kept.insert(party.key());
  }
  for (std::size_t before = 0; std::exchange(before, kept.size()) != kept.size();) {
    for (const wire::Party& party : database.parties()) {
      for (const std::string& blocker : party.blocked_by()) {
        if (kept.contains(party.key()) || kept.contains(blocker)) {
          kept.insert({party.key(), blocker});
        }
      }
    }
  }
  auto& parties = *database.mutable_parties();
  parties.erase(
      std::remove_if(parties.begin(), parties.end(),
                     [&](const wire::Party& party) { return !kept.contains(party.key()); }),
      parties.end());
  std::stable_sort(
      parties.pointer_begin(), parties.pointer_end(),
      [](const wire::Party* a, const wire::Party* b) { return a->age_ms() > b->age_ms(); });
}

// "connection 4242, account shop, application psql, from 10.0.0.7:50312"
std::string origin_of(const wire::Party& party) {
  std::vector<std::string> parts;
  for (const auto& [label, value] : {std::pair{"connection", &party.connection()},
                                     {"account", &party.account()},
                                     {"application", &party.application()},
                                     {"from", &party.host()}}) {
    if (!value->empty()) parts.push_back(fmt::format("{} {}", label, *value));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string locks_of(const wire::Party& party) {
  std::vector<std::string> locks;
  for (const wire::Party::Lock& lock : party.locks()) {
    locks.push_back(fmt::format("{} ({})", table_of(lock), lock.mode()));
  }
  if (party.more_locks()) {
    locks.emplace_back(locks.empty() ? "the server does not say which" : "perhaps more");
  }
  return fmt::format("{}", fmt::join(locks, ", "));
}

std::string wait_of(const wire::Party& party) {
  if (!party.has_waited_ms()) return "for " + wanted_by(party);
  return fmt::format("{} for {}", age(xa::Duration(party.waited_ms())), wanted_by(party));
}

}  // namespace

wire::Inspection inspect(const GlobalOptions& global, wire::InspectionRequest::Subject subject) {
  wire::Request request;
  request.mutable_inspection()->set_subject(subject);
  return ask(global, request, wire::Response::kInspection).inspection();
}

void keep_blockers(wire::Inspection& inspection, const std::string& table) {
  for (Findings& database : *inspection.mutable_databases()) narrow(database, table);
}

std::string name_of(const wire::Party& party) {
  if (!party.branch().empty()) return party.branch();
  return party.connection().empty() ? "transaction " + party.key()
                                    : "connection " + party.connection();
}

std::string wanted_by(const wire::Party& party) {
  const wire::Party::Lock& lock = party.wanted();
  return lock.table().empty() ? lock.mode() : fmt::format("{} of {}", lock.mode(), table_of(lock));
}

Table party_table(const Findings& database, const wire::Party& party) {
  Table table{{party.has_wanted() ? "waiter" : "holder", name_of(party)},
              {"resource", database.resource()}};
  const auto add = [&](const char* label, const std::string& value) {
    if (!value.empty()) table.push_back({label, value});
  };
  add("state", party.state());
  if (party.has_age_ms()) add("age", age(xa::Duration(party.age_ms())));
  add("who", origin_of(party));
  add("locks", locks_of(party));
  if (party.has_wanted()) add("waits", wait_of(party));
  for (const wire::Party& other : database.parties()) {
    if (std::ranges::count(other.blocked_by(), party.key()) == 0) continue;
    add("blocks", fmt::format("{}{}: {}", other.branch().empty() ? "" : other.branch() + ", ",
                              origin_of(other), wait_of(other)));
  }
  if (party.has_wanted()) return table;
  add("why", party.why());
  add("next", party.next());
  return table;
}

std::string caveats(const wire::Inspection& inspection) {
  Table lines;
  for (const Findings& database : inspection.databases()) {
    if (!database.trouble().empty()) {
      lines.push_back({database.resource() + ':', "not read: " + database.trouble()});
    }
    for (const std::string& text : database.blind_spots()) {
      lines.push_back({database.resource() + ':', "read in part: " + text});
    }
  }
  return to_text(lines);
}

}  // namespace tmd::cli
