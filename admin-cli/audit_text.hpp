// admin-cli/audit_text.hpp: the times that "tmctl audit" reads, and the CSV that it writes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "xa/audit.hpp"

namespace tmd::cli {

// A time in UTC, "2031-04-05", "2031-04-05 06:07" or "2031-04-05T06:07:08Z", or an age: "90s",
// "15m", "2h", "7d".
std::optional<xa::Time> parse_time(const std::string& text, xa::Time now);

inline constexpr std::string_view kCsvHeader =
    "sequence,time,actor,action,subject,reason,result,hash\r\n";

// One line, in which neither a spreadsheet nor a terminal finds anything to obey.
std::string csv_line(const xa::AuditPage::Link& link);

}  // namespace tmd::cli
