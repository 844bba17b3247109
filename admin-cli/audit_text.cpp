#include "admin-cli/audit_text.hpp"

#include <charconv>
#include <ctime>
#include <map>

#include <fmt/chrono.h>

#include "admin-cli/utf8.hpp"
#include "xa/problem.hpp"

namespace tmd::cli {
namespace {

using namespace std::chrono_literals;

std::optional<xa::Duration> parse_age(std::string_view text) {
  static const std::map<std::string_view, xa::Duration> kUnits{
      {"s", 1s}, {"m", 1min}, {"h", 1h}, {"d", 24h}};
  std::uint32_t count = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), count);
  const auto unit = kUnits.find({rest, text.end()});
  if (error != std::errc() || unit == kUnits.end()) return std::nullopt;
  return count * unit->second;
}

std::optional<xa::Time> parse_date(const std::string& text, const char* format) {
  std::tm fields{};
  const char* rest = ::strptime(text.c_str(), format, &fields);
  if (rest == nullptr) return std::nullopt;
  if (const std::string_view zone = rest; !zone.empty() && zone != "Z" && zone != " UTC") {
    return std::nullopt;
  }
  const int day = fields.tm_mday;
  const std::chrono::seconds since_1970(::timegm(&fields));
  if (fields.tm_mday != day) return std::nullopt;  // February 30 has become March 2
  return xa::Time(since_1970);
}

// A spreadsheet runs a cell that starts like a formula, quoted or not. An apostrophe stops that,
// and one more before an apostrophe keeps it reversible.
void append_cell(std::string& line, std::string_view raw) {
  const std::string text = xa::printable(as_utf8(raw));
  line += ",\"";
  if (text.find_first_of("=+-@' ") == 0) line += '\'';
  for (const char letter : text) line.append(letter == '"' ? 2 : 1, letter);
  line += '"';
}

}  // namespace

std::optional<xa::Time> parse_time(const std::string& text, xa::Time now) {
  if (const std::optional<xa::Duration> age = parse_age(text)) return now - *age;
  for (const char* format : {"%F %T", "%FT%T", "%F %R", "%FT%R", "%F"}) {
    if (const std::optional<xa::Time> time = parse_date(text, format)) return time;
  }
  return std::nullopt;
}

std::string csv_line(const xa::AuditPage::Link& link) {
  const xa::AuditEntry& entry = link.entry;
  const auto second = std::chrono::floor<std::chrono::seconds>(entry.time);
  std::string line = fmt::format("{},{:%FT%T}.{:03}Z", entry.sequence,
                                 fmt::gmtime(std::time_t{second.time_since_epoch().count()}),
                                 (entry.time - second).count());
  for (const std::string* text :
       {&entry.actor, &entry.action, &entry.subject, &entry.reason, &entry.result, &link.hash}) {
    append_cell(line, *text);
  }
  return line + "\r\n";
}

}  // namespace tmd::cli
