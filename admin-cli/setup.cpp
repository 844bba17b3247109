// tmctl setup: the SQL that gives tmd the least that it needs, and the SQL that takes it away.
//
// Invariant: it connects to nothing, and no name can end a quotation or a comment.
#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "adapters/guard/provision.hpp"
#include "admin-cli/dba.pb.h"
#include "admin-cli/output.hpp"
#include "admin-cli/sources.hpp"
#include "admin-cli/utf8.hpp"
#include "tmd/inspection_look.hpp"

namespace tmd::cli {
namespace {

std::string comment(const std::string& text) {
  std::string lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines += "-- " + xa::printable(line) + '\n';
  return lines;
}

// MySQL's grants stand in comments that only it runs.
void check_name(const std::string& name) {
  if (name.empty() || xa::printable(name) != name || as_utf8(name) != name ||
      name.find("*/") != std::string::npos) {
    throw Failure(Exit::Usage,
                  xa::Problem(fmt::format("cannot write \"{}\" as a name in SQL", name),
                              "It is empty, or has a control character or \"*/\"."));
  }
}

std::string statements(const std::vector<std::string>& list) {
  std::string text;
  for (const std::string& statement : list) {
    if (xa::printable(statement) != statement) check_name(statement);
    text += statement + ";\n";
  }
  return text;
}

void append(xa::SetupStep& step, const xa::SetupStep& more) {
  step.statements.insert(step.statements.end(), more.statements.begin(), more.statements.end());
  step.removal.insert(step.removal.begin(), more.removal.begin(), more.removal.end());
}

// The tables of sagas and routes, for the account that works on them.
std::vector<xa::SetupStep> work_steps(const daemon::Config& config,
                                      const xa::ResourceInfo& resource,
                                      const xa::Accounts& accounts) {
  const std::vector<xa::WorkTable> tables = daemon::work_tables(config, resource);
  if (tables.empty()) return {};
  const xa::WorkLogin& login = config.work_logins.at(resource.name);
  const std::unique_ptr<xa::Inspector> worker = daemon::make_inspector(login.worker);
  const bool apart = login.worker != login.owner;

  std::vector<xa::SetupStep> steps;
  if (apart) {
    steps.push_back({"The account of workflow_url checks that this is the right database."});
    append(steps.back(), worker->grants(adapters::rights_beside_tables(resource), ""));
  }
  for (const xa::WorkTable& table : tables) {
    xa::SetupStep step{table.purpose,
                       table.definition,
                       {"-- Only once nothing in it is needed: DROP TABLE " + table.name}};
    append(step,
           worker->grants({table.rights + " ON " + table.name}, apart ? "" : accounts.daemon));
    for (const std::string& application : accounts.applications) {
      if (table.application_rights.empty()) break;
      append(step, worker->grants({table.application_rights + " ON " + table.name}, application));
    }
    steps.push_back(std::move(step));
  }
  return steps;
}

wire::SetupScripts::Script script_for(const daemon::Config& config,
                                      const xa::ResourceConfig& resource,
                                      const xa::Accounts& accounts) {
  const std::string& name = resource.info.name;
  std::string setup = comment(
      fmt::format("tmd on \"{}\". Run this in that database, as an account that may create tables\n"
                  "and give these rights. It can be run again.",
                  name));
  if (accounts.applications.empty()) {
    setup += comment("No --application was given, so this lets no application use tmd yet.");
  }
  std::string removal;
  std::vector<xa::SetupStep> steps = daemon::make_inspector(resource)->setup(accounts);
  std::ranges::move(work_steps(config, resource.info, accounts), std::back_inserter(steps));
  for (const xa::SetupStep& step : steps) {
    setup += '\n' + comment(step.comment) + statements(step.statements);
    removal.insert(0, statements(step.removal));
  }
  wire::SetupScripts::Script script;
  script.set_resource(name);
  script.set_setup(setup + '\n' + comment("With --remove, tmctl prints the SQL that undoes this."));
  script.set_removal(
      comment(fmt::format(
          "Removes tmd from \"{}\". First see that \"tmctl list\" is empty, and stop the daemon:\n"
          "the tables are evidence. Another resource on this server may share the grants.\n"
          "Accounts and schemas stay.",
          name)) +
      removal);
  return script;
}

}  // namespace

void setup(const GlobalOptions& global, const SetupOptions& options) {
  std::ranges::for_each(options.applications, check_name);
  if (!options.account.empty()) check_name(options.account);

  wire::SetupScripts result;
  std::string text;
  const daemon::Config config = config_of(options.sources);
  for (const xa::ResourceConfig& resource : config.resources) {
    if (!options.resource.empty() && options.resource != resource.info.name) continue;
    const auto& script = *result.add_scripts() =
        script_for(config, resource, {options.account, options.applications});
    text += (text.empty() ? "" : "\n\n") + (options.remove ? script.removal() : script.setup());
  }
  if (text.empty()) {
    throw Failure(Exit::Usage,
                  xa::Problem(fmt::format("there is no resource \"{}\"", options.resource)));
  }
  print(global.json ? to_json(result) : text);
}

}  // namespace tmd::cli
