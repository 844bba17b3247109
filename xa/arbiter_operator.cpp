// xa/arbiter_operator.cpp: what an operator may do to a transaction.
//
// Invariant: an operator never changes an outcome that may have been reported. Force only tells the
// daemon which way to finish a branch. The outcome is still worked out from the log and the
// evidence, and a branch that was forced against it is damage like any other.
#include <fmt/format.h>

#include <algorithm>

#include "xa/arbiter.hpp"

namespace tmd::xa {
namespace {

std::string_view participle(Resolution resolution) {
  return resolution == Resolution::Commit ? "committed" : "rolled back";
}

bool concerns(const Intervention& intervention, const Branch& branch) {
  if (!branch.outstanding() || intervention.branch.value_or(branch.number) != branch.number) {
    return false;
  }
  return intervention.resolution != Resolution::Commit || (branch.writes && !branch.last);
}

// "orders", "stock"
std::string resources_concerned(const Intervention& intervention, const Decision& decision) {
  std::string names;
  for (const Branch& branch : decision.branches) {
    if (concerns(intervention, branch)) {
      names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", branch.resource);
    }
  }
  return names;
}

// The way that an operator has forced every writer, if that is one way.
std::optional<Resolution> forced_throughout(const Decision& decision) {
  std::optional<Resolution> way;
  for (const Branch& branch : decision.branches) {
    if (!branch.writes || branch.last) continue;
    if (!branch.forced || way.value_or(*branch.forced) != branch.forced) return std::nullopt;
    way = branch.forced;
  }
  return way;
}

}  // namespace

Ruling Arbiter::rule(const Intervention& intervention) const {
  if (intervention.branch &&
      !std::ranges::count(decision_.branches, *intervention.branch, &Branch::number)) {
    return {"the transaction has no such branch"};
  }
  if (phase_ == Phase::Deciding) return {"its decision is being written; try again"};
  if (!intervention.resolution) return rule_on_forgetting(intervention);

  const Resolution wish = *intervention.resolution;
  if (phase_ == Phase::Active || phase_ == Phase::Preparing || phase_ == Phase::Ending) {
    if (wish == Resolution::Commit)
      return {"only its client can commit it, and has not got so far"};
    return {.consequence =
                !may_commit_alone()
                    ? "The whole transaction is rolled back, and its connections are ended."
                    : "Its connections are ended. It is rolled back, unless its client is "
                      "committing it just now."};
  }
  const std::string resources = resources_concerned(intervention, decision_);
  if (resources.empty()) return {"nothing of it is left to finish that way"};
  const std::string deed = fmt::format("What is left on {} is {}", resources, participle(wish));
  if (phase_ != Phase::Decided) {
    return {.consequence = deed +
                           ". The true outcome is not known yet; if it proves to be the "
                           "other one, the outcome will be mixed.",
            .needs_force = true};
  }
  if (wish == decision_.resolution) return {.consequence = deed + " now, as decided."};
  return {.consequence = deed + ", against the decision. The outcome will be mixed.",
          .needs_force = true};
}

Ruling Arbiter::rule_on_forgetting(const Intervention& intervention) const {
  const std::string resources = resources_concerned(intervention, decision_);
  if (phase_ == Phase::Weighing && !intervention.branch && forced_throughout(decision_)) {
    return {.consequence = fmt::format("The outcome is taken to be \"{}\", without the evidence.",
                                       participle(*forced_throughout(decision_))),
            .needs_force = true};
  }
  if (phase_ != Phase::Decided && phase_ != Phase::Ending)
    return {"it is not decided; commit or abort all of it first"};
  if (!resources.empty()) {
    return {.consequence = fmt::format("tmd stops waiting for {}. What is prepared there keeps its "
                                       "locks, and is never verified.",
                                       resources),
            .needs_force = true};
  }
  if (!decision_.damaged() || decision_.finished) return {"there is nothing to forget"};
  if (!decision_.all_settled()) return {"another of its branches is still pending"};
  return {.consequence =
              "It leaves the list as repaired, and its outcome stays \"mixed\". No data "
              "is changed."};
}

void Arbiter::intervene(const Intervention& intervention, Time now) {
  deadline_ = now;
  if (company_) company_->deadline = std::min(company_->deadline, now);
  if (!intervention.resolution) {
    forget(intervention, now);
    return serve_company(now);
  }

  const std::string reason = "an operator aborted it: " + intervention.signature;
  if (phase_ == Phase::Preparing) return decide_durably(Resolution::Abort, reason);
  if (phase_ == Phase::Active || phase_ == Phase::Ending) return interrupt(reason, now);

  if (phase_ == Phase::Granted) seek_evidence(now);
  const bool implied = phase_ == Phase::Decided && intervention.resolution == decision_.resolution;
  for (Branch& branch : decision_.branches) {
    if (!concerns(intervention, branch)) continue;
    branch.forced = implied ? std::nullopt : intervention.resolution;
    order(branch, now);
  }
  save(Haste::Now);
}

void Arbiter::forget(const Intervention& intervention, Time now) {
  if (phase_ == Phase::Weighing) {
    decision_.reason = "an operator aborted it: " + intervention.signature;
    decide(*forced_throughout(decision_));
  }
  const bool repaired = decision_.all_settled();
  for (Branch& branch : decision_.branches) {
    if (!concerns(intervention, branch)) continue;
    branch.state = BranchState::Unverified;
    branch.note = "an operator gave it up: " + intervention.signature;
  }
  if (phase_ == Phase::Ending) return;  // its outcome stays unknown
  if (repaired || (decision_.all_settled() && !decision_.damaged())) decision_.finished = now;
  save(Haste::Now);
}

// The witnesses may have been pruned in the part of the log that is lost.
void Arbiter::doubt(Time now) {
  for (Branch& branch : decision_.branches) {
    if (branch.settled()) continue;
    branch.state = decision_.intent ? BranchState::Unverified : BranchState::Returned;
  }
  if (decision_.intent) {
    phase_ = Phase::Ending;
    decision_.reason = "its outcome was lost with a part of the log";
    decision_.finished = now;
  }
  save(Haste::Now);
}

}  // namespace tmd::xa
