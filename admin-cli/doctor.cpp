// tmctl doctor: each database's settings, grants and tables, with what each gap costs.
#include <fmt/format.h>

#include <future>

#include "admin-cli/party_view.hpp"
#include "admin-cli/sources.hpp"
#include "tmd/inspection_look.hpp"

namespace tmd::cli {
namespace {

wire::Inspection examine(const daemon::Config& config) {
  std::vector<std::future<Findings>> answers;
  answers.reserve(config.resources.size());
  for (const xa::ResourceConfig& resource : config.resources) {
    answers.push_back(std::async(std::launch::async, daemon::look_at_health, resource,
                                 daemon::WorkNeeds(config, resource.info)));
  }
  wire::Inspection inspection;
  for (std::future<Findings>& answer : answers) *inspection.add_databases() = answer.get();
  return inspection;
}

void diagnose_trouble(Findings& database) {
  if (database.trouble().empty()) return;
  wire::Diagnosis& check = *database.add_checks();
  check.set_subject("connection");
  check.set_grade(wire::Diagnosis::FAULT);
  check.set_finding(database.trouble());
  check.set_cost("Prompt: tmd can finish no branch here.");
  check.set_remedy("Check the server, the URL and the password.");
}

std::string checks_of(const Findings& database) {
  Table table;
  for (const wire::Diagnosis& check : database.checks()) {
    table.push_back({"", words(wire::Diagnosis::Grade_descriptor(), check.grade()), check.subject(),
                     check.finding()});
    if (!check.cost().empty()) table.push_back({"", "", "  costs", check.cost()});
    if (!check.remedy().empty()) table.push_back({"", "", "  mend", check.remedy()});
  }
  return database.resource() + '\n' + to_text(table) + '\n';
}

}  // namespace

void doctor(const GlobalOptions& global, const Sources& sources) {
  wire::Inspection inspection = sources.empty() ? inspect(global, wire::InspectionRequest::CHECKUP)
                                                : examine(config_of(sources));
  std::string text;
  std::map<wire::Diagnosis::Grade, int> counts;
  for (Findings& database : *inspection.mutable_databases()) {
    diagnose_trouble(database);
    text += checks_of(database);
    for (const wire::Diagnosis& check : database.checks()) ++counts[check.grade()];
  }
  const int faults = counts[wire::Diagnosis::FAULT];
  text += fmt::format("Faults: {}. Warnings: {}. Notes: {}.\n", faults,
                      counts[wire::Diagnosis::WARNING], counts[wire::Diagnosis::NOTE]);
  print(global.json ? to_json(inspection) : text);
  if (faults > 0) throw Verdict{Exit::Refused};
}

}  // namespace tmd::cli
