// tmctl top: the daemon's rates, its oldest transactions and the longest lock waits, as they
// change.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <thread>

#include "admin-cli/dba.hpp"
#include "admin-cli/dba.pb.h"
#include "admin-cli/failure.hpp"
#include "admin-cli/party_view.hpp"
#include "admin-cli/tables.hpp"

namespace tmd::cli {
namespace {

constexpr std::size_t kRows = 10;
constexpr const char* kClearScreen = "\x1b[H\x1b[2J";

wire::TopFrame read_frame(const GlobalOptions& global) {
  wire::TopFrame frame;
  *frame.mutable_blockers() = inspect(global, wire::InspectionRequest::ACTIVITY);
  keep_blockers(*frame.mutable_blockers(), "");
  *frame.mutable_status() = status_now(global);
  *frame.mutable_listing() = listing_now(global);
  return frame;
}

// Since the frame before, or since the daemon's start if there was none in this incarnation.
std::string rates(const wire::Status& status, wire::Status before) {
  if (before.started() != status.started()) {
    before.Clear();
    before.set_now(status.started());
  }
  const double seconds =
      static_cast<double>(std::max<std::int64_t>(status.now() - before.now(), 1)) / 1000;
  return fmt::format("{:.1f} committed, {:.1f} rolled back",
                     static_cast<double>(status.committed() - before.committed()) / seconds,
                     static_cast<double>(status.rolled_back() - before.rolled_back()) / seconds);
}

Table waits(const wire::Inspection& inspection) {
  std::multimap<std::int64_t, std::vector<std::string>, std::greater<>> longest_first;
  for (const Findings& database : inspection.databases()) {
    for (const wire::Party& party : database.parties()) {
      if (!party.has_wanted()) continue;
      const auto holder = std::ranges::find_if(database.parties(), [&](const wire::Party& other) {
        return std::ranges::count(party.blocked_by(), other.key()) > 0;
      });
      longest_first.insert(
          {party.waited_ms(),
           {name_of(party), database.resource(),
            party.has_waited_ms() ? age(xa::Duration(party.waited_ms())) : "", wanted_by(party),
            holder == database.parties().end() ? "" : name_of(*holder)}});
    }
  }
  Table table{{"WAITER", "RESOURCE", "WAITED", "FOR", "BLOCKED BY"}};
  for (auto& [waited, row] : longest_first) table.push_back(std::move(row));
  return table;
}

// Nothing for a table that is only its heading.
std::string section(Table table) {
  const std::size_t rows = table.size() - 1;
  if (rows == 0) return {};
  table.resize(1 + std::min(rows, kRows));
  return '\n' + to_text(table) + (rows > kRows ? fmt::format("and {} more\n", rows - kRows) : "");
}

std::string frame_text(const wire::TopFrame& frame, const wire::Status& before) {
  Table head = summary_table(frame.status());
  head.insert(head.begin(), {"time", timestamp(xa::Time(xa::Duration(frame.status().now())))});
  head.push_back({"per second", rates(frame.status(), before)});
  return to_text(head) + section(resource_table(frame.status())) +
         section(transaction_table(frame.listing())) + section(waits(frame.blockers())) + '\n' +
         caveats(frame.blockers());
}

}  // namespace

// A daemon that was there and has gone may be restarting, so the view goes on.
void top(const GlobalOptions& global, std::chrono::milliseconds interval, unsigned frames) {
  const std::string start = ::isatty(STDOUT_FILENO) == 1 && frames != 1 ? kClearScreen : "";
  wire::Status before;
  for (unsigned shown = 0; frames == 0 || shown < frames; ++shown) {
    if (shown > 0) std::this_thread::sleep_for(interval);
    try {
      const wire::TopFrame frame = read_frame(global);
      print(global.json ? to_json(frame) : start + frame_text(frame, before));
      before = frame.status();
    } catch (const std::exception&) {
      const Failure failure = current_failure();
      if (shown == 0 || global.json || failure.exit() != Exit::NoDaemon) throw;
      print(start + xa::render(failure));
    }
  }
}

}  // namespace tmd::cli
