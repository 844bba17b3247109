#include "recovery/backlog.hpp"

namespace tmd::recovery {
namespace {

constexpr Duration kFirstRetry{2};
constexpr Duration kStuckAfter{3000};

// MariaDB cannot always prove a teardown complete. What remains of one when the owner's lock is
// free takes microseconds, and the witness still checks the result.
constexpr Duration kTeardownPatience{750};

Duration longest_retry(Hindrance hindrance) {
  switch (hindrance) {
    case Hindrance::Held: return Duration{50};
    case Hindrance::Teardown:
    case Hindrance::Unproven: return Duration{20};
    default: return Duration{2000};
  }
}

}  // namespace

void Backlog::add(const xa::Order& order) {
  const auto [position, fresh] = entries_.try_emplace(order.branch, Entry{order});
  Entry& entry = position->second;
  entry.order.resolution = order.resolution;
  entry.order.evict_at = std::min(entry.order.evict_at, order.evict_at);
  if (entry.taken) return;
  if (!fresh) schedule_.erase({entry.order.due, order.branch});
  schedule(entry, std::min(entry.order.due, order.due));
}

std::vector<Task> Backlog::take(Time now, std::size_t limit) {
  std::vector<Task> tasks;
  while (tasks.size() < limit && next_due() <= now) {
    Entry& entry = entries_.at(schedule_.begin()->second);
    schedule_.erase(schedule_.begin());
    entry.taken = true;
    tasks.push_back({.branch = entry.order.branch,
                     .resolution = entry.order.resolution,
                     .witnessed = entry.order.witnessed,
                     .may_evict = now >= entry.order.evict_at,
                     .teardown_outwaited = entry.hindrance == Hindrance::Unproven &&
                                           now >= entry.hindered_since + kTeardownPatience});
  }
  return tasks;
}

// The decision may have come while the branch was only being looked at.
void Backlog::done(const BranchId& branch, xa::Finding finding, Time now) {
  const auto entry = entries_.find(branch);
  if (finding == xa::Finding::Prepared && entry->second.order.resolution) {
    schedule(entry->second, now);
  } else {
    doubted_.erase(branch);
    entries_.erase(entry);
  }
}

bool Backlog::retry(const BranchId& branch, Hindrance hindrance, Time now) {
  Entry& entry = entries_.at(branch);
  if (entry.hindrance != hindrance) {
    entry = {.order = entry.order,
             .intervened = entry.intervened,
             .hindrance = hindrance,
             .hindered_since = now};
  }
  schedule(entry, now + xa::backoff(entry.attempts++, kFirstRetry, longest_retry(hindrance)));
  return now >= entry.hindered_since + kStuckAfter && !std::exchange(entry.stuck, true);
}

bool Backlog::intervened(const BranchId& branch, bool this_time) {
  return entries_.at(branch).intervened |= this_time;
}

void Backlog::doubt_commits() {
  for (const auto& [branch, entry] : entries_) {
    if (entry.order.resolution == xa::Resolution::Commit) doubted_.insert(branch);
  }
}

void Backlog::hurry(Time now) {
  for (const auto& [due, branch] : std::exchange(schedule_, {})) {
    schedule(entries_.at(branch), std::min(due, now));
  }
}

void Backlog::schedule(Entry& entry, Time due) {
  entry.taken = false;
  entry.order.due = due;
  schedule_.emplace(due, entry.order.branch);
}

}  // namespace tmd::recovery
