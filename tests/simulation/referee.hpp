// tests/simulation/referee.hpp: knows what really became of each branch, and holds every answer
// and every record against it. Each check throws Violation.
//
// Two things void the plain promises for a transaction, and put weaker ones in their place:
//
//   tampered    A branch was finished from outside. No branch may be called done that is not, and
//               damage to a witnessed branch that the log was following must be recorded.
//   forgotten   It began before an old log was restored. If a witness showed then that it had
//               committed, it may be split only with the damage recorded or the log distrusted.
#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tests/simulation/stage.hpp"
#include "xa/committer.hpp"

namespace tmd::simulation {

enum class Fate {
  Active,
  Prepared,
  Hidden,  // prepared and holding its locks, but unlisted until its server restarts
  Committed,
  RolledBack,
};

struct Transaction;

// One process's share in a transaction.
struct Role {
  bool attended = true;        // it has a session, and has not let go
  std::optional<bool> answer;  // a joiner's to the initiator: whether it has prepared
};

struct Branch {
  Transaction& tx;
  const Role& role;
  xa::BranchId id;
  std::string name;
  bool writes = true;
  bool witnessed = false;
  Fate fate = Fate::Active;
  bool was_committed = false;
  bool was_rolled_back = false;
  bool returned = false;                      // a crash has undone its ending
  std::optional<xa::Resolution> followed_to;  // the log has listed it as unsettled

  bool ended() const { return fate == Fate::Committed || fate == Fate::RolledBack; }
};

struct Transaction {
  xa::TxId id;
  std::string name;
  Time deadline;
  std::deque<Branch> branches;
  std::deque<Role> roles{1};  // the initiator's comes first
  bool tampered = false;
  bool forgotten = false;
  bool witnessed_when_forgotten = false;
  bool damage_recorded = false;
  bool intent_inherited = false;
  Outcome logged = Outcome::Unknown;  // by its last durable record; an intent is "in progress"
  std::string_view called_committed_by;
  std::string_view called_rolled_back_by;

  Branch& branch(xa::BranchNumber number);
  const Branch* writer(Fate fate) const;
  bool exempt() const { return tampered || forgotten; }
};

using View = std::set<const Branch*>;  // those that a snapshot sees as committed

class Referee {
 public:
  explicit Referee(Stage& stage) : stage_(stage) {}

  Transaction& begin(const xa::TxId& id, Time deadline);
  Transaction* find(const xa::TxId& id);
  std::deque<Transaction>& transactions() { return transactions_; }

  void claimed(Transaction& tx, Outcome outcome, std::string_view by) const;
  void concluded(Transaction& tx, const Role& role,
                 const xa::Committer::Conclusion& conclusion) const;
  void granted(const Transaction& tx) const;
  void viewed(const View& view) const;
  void reported(const xa::Report& report);
  void recorded(const xa::Decision& decision);
  void elected(std::uint32_t incarnation) { leader_ = incarnation; }
  void evicting(const Branch& branch) const;

  // Once nothing moves any more.
  void judge(bool log_distrusted) const;

 private:
  void check_report(Transaction& tx, const xa::Report& report, std::string_view by) const;

  Stage& stage_;
  std::deque<Transaction> transactions_;
  std::uint32_t leader_ = 0;  // of a shared log
};

}  // namespace tmd::simulation
