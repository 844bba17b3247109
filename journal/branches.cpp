#include "journal/branches.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <utility>

#include "journal/branches.pb.h"

namespace tmd::journal {
namespace {

using StatePair = std::pair<xa::BranchState, stored::Branch::State>;

constexpr std::array kStates{
    StatePair{xa::BranchState::Open, stored::Branch::OPEN},
    StatePair{xa::BranchState::Pending, stored::Branch::PENDING},
    StatePair{xa::BranchState::Reported, stored::Branch::REPORTED},
    StatePair{xa::BranchState::Returned, stored::Branch::RETURNED},
    StatePair{xa::BranchState::Done, stored::Branch::DONE},
    StatePair{xa::BranchState::Unverified, stored::Branch::UNVERIFIED},
    StatePair{xa::BranchState::Damaged, stored::Branch::DAMAGED},
};

}  // namespace

std::string encode_branches(const std::vector<xa::Branch>& branches) {
  stored::Branches message;
  for (const xa::Branch& branch : branches) {
    const auto* state = std::ranges::find(kStates, branch.state, &StatePair::first);
    assert(state != kStates.end());
    stored::Branch& entry = *message.add_branches();
    entry.set_number(branch.number);
    entry.set_resource(branch.resource);
    entry.set_writes(branch.writes);
    entry.set_witnessed(branch.witnessed);
    entry.set_state(state->second);
    entry.set_note(branch.note);
    entry.set_last(branch.last);
    if (branch.forced) entry.set_forced_commit(*branch.forced == xa::Resolution::Commit);
  }
  return message.SerializeAsString();
}

std::optional<std::vector<xa::Branch>> decode_branches(const std::string& bytes) {
  stored::Branches message;
  if (!message.ParseFromString(bytes)) return std::nullopt;
  std::vector<xa::Branch> branches;
  for (const stored::Branch& entry : message.branches()) {
    const auto* state = std::ranges::find(kStates, entry.state(), &StatePair::second);
    if (state == kStates.end() || !std::in_range<xa::BranchNumber>(entry.number())) {
      return std::nullopt;
    }
    branches.push_back({.number = static_cast<xa::BranchNumber>(entry.number()),
                        .resource = entry.resource(),
                        .writes = entry.writes(),
                        .witnessed = entry.witnessed(),
                        .state = state->first,
                        .note = entry.note(),
                        .last = entry.last()});
    if (entry.has_forced_commit()) {
      branches.back().forced =
          entry.forced_commit() ? xa::Resolution::Commit : xa::Resolution::Abort;
    }
  }
  return branches;
}

}  // namespace tmd::journal
