#include "recovery/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "xa/problem.hpp"

namespace tmd::recovery {
namespace {

using State = Trace::State;
using xa::Resolution;

bool attended(const Orphan& orphan) {
  return std::ranges::any_of(orphan.branches,
                             [](const auto& entry) { return !entry.second.connection.empty(); });
}

}  // namespace

std::string_view to_string(State state) {
  switch (state) {
    case State::Prepared: return "prepared";
    case State::Committed: return "committed";
    case State::RolledBack: return "rolled back";
    case State::Open: return "open";
    case State::Hidden: return "hidden";
    case State::Gone: return "gone";
  }
  return {};
}

std::ptrdiff_t Orphan::count(State state) const {
  return std::ranges::count_if(branches,
                               [&](const auto& entry) { return entry.second.state == state; });
}

bool Orphan::mixed() const { return count(State::Committed) > 0 && count(State::RolledBack) > 0; }

Verdict judge(const Orphan& orphan, bool complete) {
  if (orphan.count(State::Committed) > 0) {
    return {Resolution::Commit, "A witness shows that one of its branches has committed."};
  }
  if (attended(orphan)) {
    return {.reason =
                "Its client is still connected, and may yet commit. Stop the application or end "
                "those connections, and look again."};
  }
  if (orphan.count(State::Hidden) > 0) {
    return {.reason =
                "A server holds one of its branches without listing it. Restart that server, and "
                "look again."};
  }
  if (!complete) return {.reason = "A branch may have committed where no witness could be read."};
  if (orphan.count(State::Prepared) == 1) {
    return {Resolution::Abort,
            "Nothing of it has committed in these databases, and it had another branch that now "
            "never can."};
  }
  return {Resolution::Abort, "Nothing of it has committed, and no client is left to commit it.",
          "Its client may have been told \"committed\". Rolling back is atomic, but would make "
          "that answer false. Ask the application about this id."};
}

Verdict overrule(const Orphan& orphan, Resolution wish) {
  const Verdict& verdict = orphan.verdict;
  if (verdict.resolution == wish) return verdict;
  if ((verdict.resolution && verdict.risk.empty()) || attended(orphan)) {
    throw xa::Problem(
        fmt::format("will not {} {}", xa::to_string(wish), orphan.branches.begin()->first.tx.str()),
        verdict.reason);
  }
  return {wish, "The operator chose so.",
          wish == Resolution::Commit
              ? "It is split if it had a writing branch that never prepared or was rolled back."
              : "It is split if a branch has committed unseen, and its client may have been told "
                "\"committed\"."};
}

}  // namespace tmd::recovery
