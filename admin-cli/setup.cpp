// tmctl setup: the SQL that gives tmd the least that it needs, and the SQL that takes it away.
//
// Invariant: it connects to nothing, and no name can end a quotation or a comment.
#include <fmt/core.h>

#include <algorithm>
#include <sstream>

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

wire::SetupScripts::Script script_for(const xa::ResourceConfig& resource,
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
  for (const xa::SetupStep& step : daemon::make_inspector(resource)->setup(accounts)) {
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
  for (const xa::ResourceConfig& resource : resources_of(options.sources)) {
    if (!options.resource.empty() && options.resource != resource.info.name) continue;
    const auto& script = *result.add_scripts() =
        script_for(resource, {options.account, options.applications});
    text += (text.empty() ? "" : "\n\n") + (options.remove ? script.removal() : script.setup());
  }
  if (text.empty()) {
    throw Failure(Exit::Usage,
                  xa::Problem(fmt::format("there is no resource \"{}\"", options.resource)));
  }
  print(global.json ? to_json(result) : text);
}

}  // namespace tmd::cli
