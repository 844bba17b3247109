#include "xa/evidence.hpp"

#include <algorithm>
#include <utility>

namespace tmd::xa {
namespace {

// While one database was down for longer, a DBA may have rolled back a branch on another. Then a
// clean abort is still to be had.
constexpr Duration kVoteLife{5000};

}  // namespace

Evidence::Evidence(const Decision& intent) {
  const bool has_last = intent.last_resource() != nullptr;
  for (const Branch& branch : intent.branches) {
    if (has_last ? branch.last : branch.writes) votes_[branch.number];
  }
}

std::vector<BranchNumber> Evidence::awaited() const {
  std::vector<BranchNumber> numbers;
  for (const auto& [number, vote] : votes_) {
    if (!vote) numbers.push_back(number);
  }
  return numbers;
}

std::vector<BranchNumber> Evidence::add(BranchNumber branch, Finding finding, Time now) {
  const auto entry = votes_.find(branch);
  if (entry == votes_.end() || finding == Finding::Vanished) return {};
  entry->second = Vote{finding, now};
  if (count(Finding::Prepared) < std::ssize(votes_) || std::exchange(recounted_, true)) return {};
  for (auto& [number, vote] : votes_) {
    if (vote->at + kVoteLife < now) vote.reset();
  }
  return awaited();
}

// An abort waits for every answer, because damage from outside may have left a commit elsewhere.
std::optional<Resolution> Evidence::verdict() const {
  if (count(Finding::Committed) > 0) return Resolution::Commit;
  if (!awaited().empty()) return std::nullopt;
  return count(Finding::RolledBack) > 0 ? Resolution::Abort : Resolution::Commit;
}

std::ptrdiff_t Evidence::count(Finding finding) const {
  return std::ranges::count_if(
      votes_, [&](const auto& entry) { return entry.second && entry.second->finding == finding; });
}

}  // namespace tmd::xa
