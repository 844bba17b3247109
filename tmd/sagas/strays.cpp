#include "tmd/sagas/strays.hpp"

#include <fmt/format.h>

#include "tmd/sagas/service.hpp"

namespace tmd::sagas {
namespace {

const std::string kSearchNote = "strays/";
constexpr Duration kSearchRetry{1000};

}  // namespace

Strays::Strays(Service& service, recovery::LogWriter& log,
               const std::map<std::string, std::string>& notes)
    : service_(service), log_(log) {
  for (const auto& [name, body] : notes) {
    if (name.starts_with(kSearchNote) && !body.empty()) searches_[name.substr(kSearchNote.size())];
  }
}

void Strays::search(const std::set<std::string>& resources) {
  for (const std::string& resource : resources) {
    if (!searches_.try_emplace(resource).second) continue;
    log_.amend().sagas.notes[kSearchNote + resource] = "wanted";
  }
}

void Strays::poll(Time now) {
  std::erase_if(searches_, [&](const auto& search) { return !service_.stamped(search.first); });
  for (auto& [resource, search] : searches_) {
    if (now < search.due || !service_.access({false, resource}, now).obstacle.empty()) continue;
    search.due = kNever;
    read_page(resource);
  }
}

void Strays::read_page(const std::string& resource) {
  service_.list_guards(resource, searches_.at(resource).after,
                       [this, resource](const GuardRows& rows, Time now) {
                         if (!rows) {
                           searches_.at(resource).due = now + kSearchRetry;
                         } else if (rows->empty()) {
                           log_.amend().sagas.notes[kSearchNote + resource] = "";
                           searches_.erase(resource);
                         } else {
                           look_up(resource, *rows);
                         }
                       });
}

void Strays::look_up(const std::string& resource, const std::vector<std::string>& rows) {
  std::map<std::string, std::string> unknown;  // their ids, by name
  std::vector<std::string> names;
  for (const std::string& row : rows) {
    std::string name = record_name_in(row);
    if (service_.scheduler().holds(name)) continue;
    if (unknown.emplace(name, saga_id_in(row)).second) names.push_back(std::move(name));
  }
  service_.find(std::move(names), [this, resource, unknown, last = rows.back()](
                                      const Runtime::Records& found, Time now) mutable {
    Search& search = searches_.at(resource);
    search = found ? Search{last, now} : Search{search.after, now + kSearchRetry};
    if (!found) return;
    for (const xa::SagaRecord& record : *found) unknown.erase(record.name);
    for (const auto& [name, id] : unknown) report(resource, name, id, now);
  });
}

void Strays::report(const std::string& resource, const std::string& name, const std::string& id,
                    Time now) {
  if (!service_.scheduler().note_lost(name, id)) return;
  const std::string finding = fmt::format(
      "it has guard rows on \"{}\"; start it again with the same input, and it goes on", resource);
  service_.say(xa::Severity::Error, fmt::format("the log has lost the saga {}: {}", name, finding));
  log_.audit({.time = now,
              .actor = xa::kDaemonActor,
              .action = "saga-lost",
              .subject = name,
              .reason = "the log is an older copy",
              .result = "found: " + finding});
}

}  // namespace tmd::sagas
