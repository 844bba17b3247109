#include "tests/simulation/referee.hpp"

#include <algorithm>

namespace tmd::simulation {
namespace {

using xa::BranchState;
using xa::Resolution;

bool went_against(const Branch& branch, Resolution resolution) {
  return resolution == Resolution::Commit ? branch.was_rolled_back : branch.was_committed;
}

void judge_plainly(const Transaction& tx) {
  const Branch* committed = tx.writer(Fate::Committed);
  const Branch* rolled_back = tx.writer(Fate::RolledBack);
  if (committed && rolled_back) {
    throw Violation("not atomic: {} is committed, and {} is rolled back", committed->name,
                    rolled_back->name);
  }
  if (committed && !tx.called_rolled_back_by.empty()) {
    throw Violation("false answer: {} said \"rolled back\", and {} is committed",
                    tx.called_rolled_back_by, committed->name);
  }
  if (rolled_back && !tx.called_committed_by.empty()) {
    throw Violation("false answer: {} said \"committed\", and {} is rolled back",
                    tx.called_committed_by, rolled_back->name);
  }
}

void judge_tampered(const Transaction& tx) {
  for (const Branch& branch : tx.branches) {
    if (branch.witnessed && branch.followed_to && !branch.returned &&
        went_against(branch, *branch.followed_to) && !tx.damage_recorded) {
      throw Violation("silent damage: {} ended against the log's decision", branch.name);
    }
  }
}

}  // namespace

Branch& Transaction::branch(xa::BranchNumber number) {
  for (Branch& each : branches) {
    if (each.id.number == number) return each;
  }
  throw Violation("{} has no branch {}", name, number);
}

const Branch* Transaction::writer(Fate fate) const {
  const auto found = std::ranges::find_if(
      branches, [&](const Branch& branch) { return branch.writes && branch.fate == fate; });
  return found == branches.end() ? nullptr : &*found;
}

Transaction& Referee::begin(const xa::TxId& id, Time deadline) {
  if (const Transaction* twin = find(id)) throw Violation("the id of {} is reused", twin->name);
  return transactions_.emplace_back(
      Transaction{id, 't' + std::to_string(transactions_.size() + 1), deadline});
}

Transaction* Referee::find(const xa::TxId& id) {
  const auto found = std::ranges::find(transactions_, id, &Transaction::id);
  return found == transactions_.end() ? nullptr : &*found;
}

void Referee::claimed(Transaction& tx, Outcome outcome, std::string_view by) const {
  if (outcome == Outcome::Committed) tx.called_committed_by = by;
  if (outcome == Outcome::RolledBack) tx.called_rolled_back_by = by;
  if (tx.exempt()) return;
  if (outcome == Outcome::Mixed) {
    throw Violation("false alarm: {} said that {} is mixed", by, tx.name);
  }
  if (outcome == Outcome::RolledBack && tx.logged == Outcome::InProgress &&
      !tx.writer(Fate::Active) && !tx.writer(Fate::RolledBack)) {
    throw Violation("{} said that {} is rolled back, and a crash now would commit it", by, tx.name);
  }
}

// The initiator's receipt speaks for all branches, and a joiner's for its own.
void Referee::concluded(Transaction& tx, const Role& role,
                        const xa::Committer::Conclusion& conclusion) const {
  const bool initiator = &role == &tx.roles.front();
  claimed(tx, conclusion.outcome, initiator ? "its client" : "a joiner");
  if (conclusion.outcome != Outcome::Committed || tx.forgotten) return;
  for (const Branch& branch : tx.branches) {
    if ((initiator || &branch.role == &role) && branch.writes && !branch.was_committed &&
        !std::ranges::count(conclusion.pending, branch.id.resource)) {
      throw Violation("false receipt: {} is neither committed nor named as pending", branch.name);
    }
  }
}

void Referee::granted(const Transaction& tx) const {
  if (tx.logged == Outcome::Unknown) {
    throw Violation("{} is granted, and a crash now would abort it", tx.name);
  }
}

void Referee::viewed(const View& view) const {
  stage_.saw("a snapshot counts", "reader");
  for (const Branch* seen : view) {
    if (!seen->writes || seen->tx.exempt()) continue;
    for (const Branch& other : seen->tx.branches) {
      if (!other.writes || &other == seen) continue;
      if (!view.contains(&other)) {
        throw Violation("torn snapshot: it has {}, and lacks {}", seen->name, other.name);
      }
      stage_.saw("a snapshot holds a commit on several databases", "reader");
    }
  }
}

void Referee::reported(const xa::Report& report) {
  check_report(*find(xa::TxId::parse(report.id).value()), report, "the daemon");
}

void Referee::recorded(const xa::Decision& decision) {
  Transaction* tx = find(decision.id);
  if (!tx) throw Violation("not its own: the log has a record of {}", decision.id.str());
  stage_.trace("log", "{}: {}{}", tx->name, to_string(decision.outcome()),
               decision.finished ? ", finished" : "");
  tx->logged = decision.outcome();
  if (decision.intent) return;
  check_report(*tx, {.outcome = decision.outcome(), .branches = decision.branches}, "the log");
  if (std::exchange(tx->intent_inherited, false)) {
    stage_.saw(decision.commits() ? Situation("an inherited intent ends in commit")
                                  : Situation("an inherited intent ends in abort"),
               tx->name);
  }
  for (const xa::Branch& entry : decision.branches) {
    Branch& branch = tx->branch(entry.number);
    if (!entry.settled()) branch.followed_to = decision.resolution;
    if (entry.state != BranchState::Damaged || tx->forgotten) continue;
    if (!went_against(branch, decision.resolution)) {
      throw Violation("false alarm: the log calls {} damaged", branch.name);
    }
  }
  if (decision.damaged() && !std::exchange(tx->damage_recorded, true)) {
    stage_.saw("damage is recorded", tx->name);
  }
}

void Referee::evicting(const Branch& branch) const {
  if (branch.tx.id.incarnation < leader_) return;  // a successor cannot know its client
  if (branch.role.attended && stage_.now() < branch.tx.deadline) {
    throw Violation("the daemon ends the connection of {}, whose client is there and in time",
                    branch.name);
  }
}

void Referee::judge(bool log_distrusted) const {
  for (const Transaction& tx : transactions_) {
    if (!tx.exempt()) {
      judge_plainly(tx);
    } else if (!tx.forgotten) {
      judge_tampered(tx);
    } else if (!tx.tampered && tx.witnessed_when_forgotten && tx.writer(Fate::RolledBack) &&
               !tx.damage_recorded && !log_distrusted) {
      throw Violation("silent damage: an old log has split {} in spite of a witness", tx.name);
    }
  }
}

void Referee::check_report(Transaction& tx, const xa::Report& report, std::string_view by) const {
  claimed(tx, report.outcome, by);
  if (report.outcome != Outcome::Committed || tx.forgotten) return;
  for (const xa::Branch& entry : report.branches) {
    const Branch& branch = tx.branch(entry.number);
    if (branch.writes && entry.state == BranchState::Done && !branch.was_committed) {
      throw Violation("false answer: {} said that {} is done", by, branch.name);
    }
  }
}

}  // namespace tmd::simulation
