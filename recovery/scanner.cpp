#include "recovery/scanner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tmd::recovery {
namespace {

using Claim = xa::Coordinator::Claim;

constexpr const char* kUncovered = "its transaction committed without it";

}  // namespace

void Scanner::scanned(const std::string& resource, std::vector<xa::PreparedBranch> prepared,
                      Time now) {
  std::vector<Unclaimed> strangers;
  std::set<BranchId> ours;
  bool other_tmd = false;
  for (xa::PreparedBranch& branch : prepared) {
    // A server can list the branches of several resources. Each goes through its own.
    if (branch.id && branch.id->tx.log == provenance_.log() && branch.id->resource != resource &&
        sites_.contains(branch.id->resource)) {
      continue;
    }
    if (std::string reason = disowned(resource, branch); !reason.empty()) {
      other_tmd = other_tmd || branch.id;
      strangers.push_back({resource, std::move(branch.name), std::move(reason)});
    } else {
      ours.insert(std::move(*branch.id));
    }
  }
  if (other_tmd && !strangers_.contains(resource)) {
    runtime_.say(
        Severity::Warning,
        fmt::format("\"{}\" has prepared tmd branches that this log cannot speak for; they "
                    "are left alone, and \"tmctl list\" shows them",
                    resource));
  }

  for (auto& [id, entry] : cases_) {
    if (entry.left_because.empty()) continue;
    std::erase_if(entry.branches, [&](const BranchId& branch) {
      return branch.resource == resource && !ours.contains(branch);
    });
  }
  std::erase_if(cases_, [this](const auto& entry) {
    return entry.second.branches.empty() || (entry.second.provisional && !log_is_suspect());
  });

  std::vector<TxId> new_cases = std::exchange(unread_, {});
  for (const BranchId& branch : ours) {
    if (claim(branch, new_cases, now) == Claim::Uncovered) {
      strangers.push_back({resource, branch.str(), kUncovered});
    }
  }
  strangers_[resource] = std::move(strangers);
  look_up(new_cases);
}

std::optional<xa::Report> Scanner::report(const TxId& id) const {
  const auto entry = cases_.find(id);
  if (entry == cases_.end()) return std::nullopt;
  const std::string& reason = entry->second.left_because;
  xa::Report report{id.str(), reason.empty() ? Outcome::InProgress : Outcome::Unknown, reason};
  for (const BranchId& branch : entry->second.branches) {
    report.branches.push_back({.number = branch.number,
                               .resource = branch.resource,
                               .state = xa::BranchState::Pending,
                               .note = "it is prepared"});
  }
  for (const BranchId& witness : entry->second.witnesses) {
    report.branches.push_back({.number = witness.number,
                               .resource = witness.resource,
                               .witnessed = true,
                               .state = xa::BranchState::Done,
                               .note = "it is committed"});
  }
  return report;
}

std::vector<Unclaimed> Scanner::unclaimed() const {
  std::vector<Unclaimed> all;
  for (const auto& [id, entry] : cases_) {
    if (entry.left_because.empty()) continue;
    for (const BranchId& branch : entry.branches) {
      all.push_back({branch.resource, branch.str(), entry.left_because});
    }
  }
  for (const auto& [resource, strangers] : strangers_) {
    all.insert(all.end(), strangers.begin(), strangers.end());
  }
  return all;
}

std::vector<Unclaimed> Scanner::unclaimed_named(const std::string& name) const {
  std::vector<Unclaimed> matches = unclaimed();
  std::erase_if(matches, [&](const Unclaimed& branch) { return branch.name != name; });
  return matches;
}

std::optional<xa::Decision> Scanner::undecidable(const TxId& id) const {
  const auto entry = cases_.find(id);
  if (entry == cases_.end()) return std::nullopt;
  const Case& left = entry->second;
  if (left.left_because.empty() || left.left_because == kUncovered) return std::nullopt;

  xa::Decision decision{id,
                        left.witnesses.empty() ? xa::Resolution::Abort : xa::Resolution::Commit};
  std::set<BranchId> branches = left.branches;
  branches.insert(left.witnesses.begin(), left.witnesses.end());
  for (const BranchId& branch : branches) decision.branches.push_back(coordinator_.sighted(branch));
  return decision;
}

// Until the record is durable the case counts as being looked into, so nothing else touches it.
void Scanner::overrule(const xa::Decision& decision) {
  Case& left = cases_.at(decision.id);
  left.left_because.clear();
  left.provisional = false;
  log_.amend().decisions.push_back(decision);
  log_.when_durable([this, decision](Time now) { hand_over(decision, now); });
}

std::string Scanner::disowned(const std::string& resource, const xa::PreparedBranch& branch) const {
  if (!branch.id) return "it belongs to another transaction manager";
  if (std::string reason = provenance_.disclaims(branch.id->tx); !reason.empty()) return reason;
  if (branch.id->resource != resource) return "it names a resource that is not configured";
  if (!sites_.at(resource).admitted()) return sites_.at(resource).trouble();
  return {};
}

Claim Scanner::claim(const BranchId& branch, std::vector<TxId>& new_cases, Time now) {
  const Claim claim = coordinator_.found(branch, now);
  if (claim == Claim::Dormant) {
    const auto [entry, fresh] = cases_.try_emplace(branch.tx);
    entry->second.branches.insert(branch);
    if (fresh) new_cases.push_back(branch.tx);
  }
  return claim;
}

void Scanner::look_up(const std::vector<TxId>& ids) {
  for (auto first = ids.begin(); first != ids.end();) {
    const auto last = first + std::min<std::ptrdiff_t>(ids.end() - first, kBatchSize);
    const std::vector<TxId> batch(std::exchange(first, last), last);
    log_.find(batch, [this, batch](const std::optional<xa::Lookup>& lookup, Time now) {
      if (lookup) return looked_up(batch, *lookup, now);
      // The cases stay open until the next scan tries again, so that no sweep takes their
      // witnesses.
      unread_.insert(unread_.end(), batch.begin(), batch.end());
    });
  }
}

void Scanner::looked_up(const std::vector<TxId>& ids, const xa::Lookup& lookup, Time now) {
  std::set<TxId> unrecorded(ids.begin(), ids.end());
  for (const xa::Decision& decision : lookup.found) {
    if (decision.intent) continue;  // one that was given up with a restored log
    unrecorded.erase(decision.id);
    hand_over(decision, now);
  }

  std::vector<TxId> inherited;
  for (const TxId& id : unrecorded) {
    if (id.incarnation == provenance_.incarnation() && id.begun > lookup.horizon) {
      presume_abort(id, now);
    } else {
      inherited.push_back(id);
    }
  }
  if (inherited.empty()) return;

  // A witness that shows only after the abort goes to the arbiter, which reports the damage.
  const auto late = [this](const Sighting& sighting, Time at) {
    std::vector<TxId> new_cases;
    for (const BranchId& witness : sighting.witnesses) {
      if (undecidable(witness.tx)) {
        leave_for_witness(witness);
      } else {
        claim(witness, new_cases, at);
      }
    }
    look_up(new_cases);
  };
  search_.start(
      inherited,
      [this, inherited, horizon = lookup.horizon](const Sighting& sighting, Time at) {
        searched(inherited, horizon, sighting, at);
      },
      late, now);
}

void Scanner::searched(const std::vector<TxId>& ids, Time horizon, const Sighting& sighting,
                       Time now) {
  for (const BranchId& witness : sighting.witnesses) leave_for_witness(witness);
  for (const TxId& id : ids) {
    if (!cases_.at(id).witnesses.empty()) continue;
    if (id.begun <= horizon) {
      leave(id, "it is older than the log's horizon, so its decision may be lost");
    } else if (log_is_suspect()) {
      leave(id, "the log has no decision for it, and may be a copy");
      cases_.at(id).provisional = true;
    } else {
      presume_abort(id, now);
    }
  }
}

void Scanner::hand_over(xa::Decision decision, Time now) {
  const TxId id = decision.id;
  std::set<BranchId>& branches = cases_.at(id).branches;
  branches = coordinator_.adopt(std::move(decision), branches, now);
  if (branches.empty()) {
    cases_.erase(id);
  } else {
    leave(id, kUncovered);
  }
}

void Scanner::presume_abort(const TxId& id, Time now) {
  const bool inherited = id.incarnation != provenance_.incarnation();
  runtime_.say(Severity::Info, fmt::format("taking over {} to abort it: it has a prepared branch "
                                           "and no decision",
                                           id.str()));
  hand_over({.id = id,
             .resolution = xa::Resolution::Abort,
             .reason = inherited ? "tmd stopped before it had decided"
                                 : "it was prepared after its session had ended"},
            now);
}

void Scanner::leave(const TxId& id, const std::string& reason) {
  cases_.at(id).left_because = reason;
  runtime_.say(Severity::Error, fmt::format("leaving {} to an operator: {}", id.str(), reason));
}

void Scanner::leave_for_witness(const BranchId& witness) {
  Case& left = cases_.at(witness.tx);
  left.witnesses.insert(witness);
  left.provisional = false;
  leave(witness.tx,
        fmt::format("the log has no decision for it, but its branch on \"{}\" is committed",
                    witness.resource));
}

bool Scanner::log_is_suspect() const {
  return !provenance_.distrust().empty() ||
         std::ranges::any_of(sites_, [](const auto& entry) { return entry.second.has_rival(); });
}

}  // namespace tmd::recovery
