// tmctl audit: prints or verifies the audit trail. It holds a page at a time, however long that is.
#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "admin-cli/audit_text.hpp"
#include "admin-cli/daemon.hpp"
#include "admin-cli/log_commands.hpp"
#include "admin-cli/output.hpp"
#include "admin-cli/progress.hpp"
#include "admin-cli/tmctl.pb.h"
#include "admin-cli/utf8.hpp"
#include "journal/audit_table.hpp"
#include "journal/log_file.hpp"

namespace tmd::cli {
namespace {

using Link = xa::AuditPage::Link;

xa::AuditPage ask_for_page(const GlobalOptions& global, std::uint64_t after) {
  wire::Request request;
  request.mutable_audit()->set_after(after);
  request.mutable_audit()->set_limit(journal::kAuditPageSize);
  const wire::Response response = ask(global, request, wire::Response::kAudit);
  xa::AuditPage page{.length = response.audit().length(), .head = response.audit().head()};
  for (const wire::AuditPage::Entry& entry : response.audit().entries()) {
    page.links.push_back({{entry.sequence(), xa::Time(xa::Duration(entry.time())), entry.actor(),
                           entry.action(), entry.subject(), entry.reason(), entry.result()},
                          entry.hash()});
  }
  return page;
}

xa::Time time_option(const char* option, const std::string& text, xa::Time otherwise) {
  if (text.empty()) return otherwise;
  if (const std::optional<xa::Time> time = parse_time(text, wall_time())) return *time;
  throw Failure(Exit::Usage,
                xa::Problem(fmt::format("{}: \"{}\" is not a time", option, text), "",
                            "Give it in UTC, like \"2031-04-05 06:07\", or as an age, like 2h."));
}

// Prints entries in batches, so that a table's columns are aligned within each.
class Printer {
 public:
  enum class Format { Table, Json, Csv };

  explicit Printer(Format format) : format_(format) {}

  void add(const Link& link) {
    if (batch_.size() == journal::kAuditPageSize) flush();
    batch_.push_back(link);
  }

  void finish() {
    flush();
    if (format_ == Format::Json) print("]}\n");
  }

 private:
  void flush() {
    print(format_ == Format::Table ? table() : format_ == Format::Json ? json() : csv());
    batch_.clear();
    first_ = false;
  }

  std::string table() const {
    if (batch_.empty()) return "No audit entries.\n";
    Table rows;
    if (first_) rows.push_back({"ENTRY", "TIME", "ACTOR", "ACTION", "SUBJECT", "REASON", "RESULT"});
    for (const auto& [entry, hash] : batch_) {
      rows.push_back({std::to_string(entry.sequence), timestamp(entry.time), as_utf8(entry.actor),
                      as_utf8(entry.action), as_utf8(entry.subject), as_utf8(entry.reason),
                      as_utf8(entry.result)});
    }
    return to_text(rows);
  }

  // The batches are spliced into one AuditListing, which finish() closes.
  std::string json() const {
    wire::AuditListing listing;
    for (const auto& [entry, hash] : batch_) {
      wire::AuditListing::Entry& out = *listing.add_entries();
      out.set_sequence(entry.sequence);
      out.set_time(entry.time.time_since_epoch().count());
      out.set_actor(as_utf8(entry.actor));
      out.set_action(as_utf8(entry.action));
      out.set_subject(as_utf8(entry.subject));
      out.set_reason(as_utf8(entry.reason));
      out.set_result(as_utf8(entry.result));
      out.set_hash(as_utf8(hash));
    }
    std::string text = to_json(listing);
    text.erase(text.rfind(']'));
    return first_ ? text : text.replace(0, text.find('[') + 1, ",");
  }

  std::string csv() const {
    std::string text(first_ ? kCsvHeader : "");
    for (const Link& link : batch_) text += csv_line(link);
    return text;
  }

  Format format_;
  std::vector<Link> batch_;
  bool first_ = true;
};

void print_entries(const GlobalOptions& global, const AuditOptions& options,
                   const journal::AuditPages& pages) {
  if (global.json && options.csv) throw Failure(Exit::Usage, xa::Problem("--csv excludes --json"));
  const xa::Time since = time_option("--since", options.since, xa::Time::min());
  const xa::Time until = time_option("--until", options.until, xa::kNever);
  const auto wanted = [&](const xa::AuditEntry& entry) {
    return since <= entry.time && entry.time < until &&
           entry.actor.find(options.actor) != std::string::npos &&
           entry.subject.find(options.subject) != std::string::npos &&
           (options.action.empty() || entry.action == options.action);
  };
  using enum Printer::Format;
  Printer printer(global.json ? Json : options.csv ? Csv : Table);
  journal::walk_audit(pages, [&](const Link& link) {
    if (wanted(link.entry)) printer.add(link);
  });
  printer.finish();
}

void verify(const GlobalOptions& global, std::string earlier, const journal::AuditPages& pages) {
  std::ranges::transform(earlier, earlier.begin(), [](unsigned char c) { return std::tolower(c); });
  const journal::AuditHead head = [&] {
    Progress progress("verifying entries");
    const auto counted = [&](std::uint64_t after) {
      xa::AuditPage page = pages(after);
      progress.reach(after, page.length);
      return page;
    };
    return journal::verify_audit(counted, earlier);
  }();
  if (global.json) {
    wire::AuditHead result;
    result.set_length(head.length);
    result.set_hash(head.hash);
    return print(to_json(result));
  }
  if (head.length == 0) return print("The audit trail is empty.\n");
  print(fmt::format("The audit trail is intact{}.\n",
                    earlier.empty() ? "" : ", and includes the earlier head") +
        to_text({{"entries", std::to_string(head.length)}, {"head", head.hash}}));
}

}  // namespace

void audit(const GlobalOptions& global, const AuditOptions& options) {
  std::optional<journal::Sqlite> file;
  if (!options.backup.empty()) {
    file = journal::read_log_file(options.backup);
  } else if (options.place.given()) {
    file = journal::read_log_file(data_dir_of(options.place) / journal::kLogFileName);
  }
  const journal::AuditPages pages = file ? journal::audit_pages(*file) : [&](std::uint64_t after) {
    return ask_for_page(global, after);
  };
  if (options.verify) return verify(global, options.head, pages);
  print_entries(global, options, pages);
}

}  // namespace tmd::cli
