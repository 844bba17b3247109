#include "admin-cli/rescue_report.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "admin-cli/operate.hpp"
#include "admin-cli/output.hpp"
#include "admin-cli/utf8.hpp"

namespace tmd::cli {
namespace {

using Report = wire::RescueReport;
using State = recovery::Trace::State;

void fill_case(const recovery::Orphan& orphan, const recovery::Inspectors& databases,
               Report::Case& out) {
  const auto& [resolution, reason, risk] = orphan.verdict;
  if (resolution) {
    out.set_verdict(resolution == xa::Resolution::Commit ? Report::COMMIT : Report::ABORT);
  }
  out.set_reason(reason);
  out.set_risk(risk);
  for (const auto& [id, trace] : orphan.branches) {
    Report::Branch& branch = *out.add_branches();
    branch.set_name(id.str());
    branch.set_resource(id.resource);
    branch.set_state(std::string(to_string(trace.state)));
    branch.set_connection(trace.connection);
    branch.set_trouble(as_utf8(trace.trouble));
    if (resolution && trace.state == State::Prepared && databases.contains(id.resource)) {
      branch.set_sql(databases.at(id.resource)->sql_to_finish(id, *resolution) + ';');
    }
  }
}

Table case_table(const Report::Case& entry) {
  Table table{{"transaction", entry.id()},
              {"begun", timestamp(xa::TxId::parse(entry.id())->begun)},
              {"verdict", words(Report::Verdict_descriptor(), entry.verdict())},
              {"why", entry.reason()}};
  if (!entry.risk().empty()) table.push_back({"RISK", entry.risk()});
  for (const Report::Branch& branch : entry.branches()) {
    std::string text = fmt::format("{} is {}", branch.name(), branch.state());
    if (!branch.connection().empty()) text += "; its client has connection " + branch.connection();
    if (!branch.trouble().empty()) text += "; " + branch.trouble();
    table.push_back({"branch", text});
  }
  for (const Report::Branch& branch : entry.branches()) {
    if (!branch.sql().empty()) table.push_back({"on " + branch.resource(), branch.sql()});
  }
  return table;
}

std::string actor() {
  utsname host{};
  ::uname(&host);
  return fmt::format("{} on {}", os_user(), host.nodename);
}

bool write_durably(const std::filesystem::path& path, const char* mode, const std::string& text) {
  const auto close = [](std::FILE* stream) { std::fclose(stream); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), mode));
  return file && std::fwrite(text.data(), 1, text.size(), file.get()) == text.size() &&
         std::fflush(file.get()) == 0 && ::fsync(::fileno(file.get())) == 0;
}

}  // namespace

Report report_on(const std::string& log, const recovery::Orphans& orphans,
                 const std::set<std::string>& gaps, const recovery::Inspectors& databases) {
  Report report;
  report.set_log(log);
  for (const std::string& gap : gaps) report.add_gaps(as_utf8(gap));
  for (const auto& [id, orphan] : orphans) {
    Report::Case& entry = *report.add_transactions();
    entry.set_id(id.str());
    fill_case(orphan, databases, entry);
  }
  return report;
}

std::string to_text(const Report& report) {
  Table head;
  if (!report.log().empty()) head.push_back({"log", report.log()});
  for (const std::string& gap : report.gaps()) head.push_back({"gap", gap});
  std::string text = to_text(head);
  for (const Report::Case& entry : report.transactions()) text += '\n' + to_text(case_table(entry));
  if (report.transactions().empty()) {
    text += fmt::format("Nothing is prepared{} in the databases that were read.\n",
                        report.log().empty() ? " by any tmd" : " by this log");
  }
  return text;
}

void audit(const RescueOptions& options, const std::string& result, const Report& report) {
  wire::RescueRecord record;
  record.set_time(timestamp(wall_time()));
  record.set_actor(as_utf8(actor()));
  record.set_reason(as_utf8(options.reason));
  record.set_result(as_utf8(result));
  *record.mutable_report() = report;

  // A new file is durable only once its folder is.
  const std::filesystem::path file = std::filesystem::absolute(options.audit_file);
  if (write_durably(file, "a", to_json(record)) && write_durably(file.parent_path(), "r", ""))
    return;
  const std::string cause = std::generic_category().message(errno);
  throw xa::Problem(fmt::format("could not write the audit file \"{}\": {}", file.string(), cause),
                    "", "Name another with --audit.");
}

}  // namespace tmd::cli
