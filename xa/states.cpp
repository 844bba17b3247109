#include "xa/states.hpp"

namespace tmd {

std::string_view to_string(Outcome outcome) {
  switch (outcome) {
    case Outcome::Unknown: return "unknown";
    case Outcome::InProgress: return "in progress";
    case Outcome::Committed: return "committed";
    case Outcome::RolledBack: return "rolled back";
    case Outcome::Mixed: return "mixed";
  }
  return {};
}

namespace xa {

std::string_view to_string(Resolution resolution) {
  return resolution == Resolution::Commit ? "commit" : "abort";
}

std::string_view to_string(BranchState state) {
  switch (state) {
    case BranchState::Open: return "open";
    case BranchState::Pending: return "pending";
    case BranchState::Reported: return "reported";
    case BranchState::Returned: return "returned";
    case BranchState::Done: return "done";
    case BranchState::Unverified: return "unverified";
    case BranchState::Damaged: return "damaged";
  }
  return {};
}

}  // namespace xa
}  // namespace tmd
