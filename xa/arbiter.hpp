// xa/arbiter.hpp: decides the outcome of one transaction, and follows each branch to its end.
// Events in, actions out. No I/O, clock or threads.
//
//   Active --asked--> Deciding --record durable--> Decided (commit)
//     |  \--aborted, known to be two-phase-------> Decided (abort)
//     \--aborted, may be one-phase--> Ending --evidence--> Decided (either)
//
// Invariant: no prepared branch is told to commit until recovery would reach the same outcome.
// Recovery rolls back what has no record, so a commit waits for its record and an abort does not.
// A failed log write is no abort either: the record may have reached the disk.
//
// Invariant: "rolled back" is said only of work that can no longer commit. A client with one
// writing branch commits it without asking, so there only the database can tell.
//
// Invariant: a witness row stays until a durable record says that every branch is settled.
//
// Tested by tests/protocol/daemon/.
#pragma once

#include <cstdint>
#include <string>

#include "xa/actions.hpp"
#include "xa/messages.hpp"

namespace tmd::xa {

// How long a client has to itself, after the answer, to finish its branches.
inline constexpr Duration kClientsTurn{1000};

// How long a connection may keep a branch whose client this incarnation has never met.
inline constexpr Duration kStrangersGrace{500};

// Witnesses of branches that their client committed are read this often, many at a time.
inline constexpr Duration kVerifyInterval{200};

// What all arbiters of one daemon share.
struct Court {
  Actions& actions;
  std::string log_failure;  // empty while the log works
  std::uint64_t committed = 0;
  std::uint64_t rolled_back = 0;
};

class Arbiter {
 public:
  // A transaction that a client has just begun. `provable` is false if its witnesses may be swept.
  Arbiter(Court& court, const TxId& id, std::string client, Time deadline, bool provable);

  // A transaction that the log has decided. resume() takes over its unsettled branches.
  Arbiter(Court& court, Decision decision);
  void resume(Time now);

  // From its client. These throw ProtocolError.
  void enlisted(Branch branch, Time now);
  void asked(const std::string& objection, Time now);
  void released(const Release& release, Time now);

  void client_lost(Time now);

  // When wake() must next be called.
  Time alarm() const { return alarm_; }
  void wake(Time now);

  // From the log.
  void recorded(Time now);
  void log_failed();

  // From the databases. found() is false for a branch that the decision does not cover.
  bool found(Branch branch, Time now);
  void settled(BranchNumber number, Finding finding, Time now);
  void troubled(BranchNumber number, const std::string& trouble);

  Report report() const;
  bool writes_to(const std::string& resource) const;
  bool undecided() const { return phase_ == Phase::Active || phase_ == Phase::Deciding; }

  // Whether an operator should see it: it is open, may hold locks, or is damaged.
  bool noteworthy() const;

  // Nothing more can happen that the log or the databases will not tell.
  bool disposable() const;

 private:
  enum class Phase { Active, Deciding, Ending, Decided };

  void abort(std::string reason, Time now);
  void decide(Resolution resolution);
  void answer(Time now);
  void add_late(Branch branch, Time now);
  void take_over(Time now, Time evict_at);
  void order(const Branch& branch, Time due, Time evict_at);
  void judge(Branch& branch, Finding finding);
  void conclude(Time now);
  void save(Haste haste);

  Branch* find(BranchNumber number);
  std::ptrdiff_t writers() const;
  bool all_settled() const;
  bool commits() const { return decision_.resolution == Resolution::Commit; }

  Court& court_;
  Decision decision_;
  Phase phase_;
  Time deadline_;
  Time alarm_ = kNever;
  BranchNumber enlisted_ = 0;
  int unsynced_records_ = 0;
  bool attended_ = false;  // its client is still connected, and has not released it
  bool asked_ = false;
  bool awaits_answer_ = false;
  bool provable_ = true;
  bool inferred_ = false;  // decided by a lone writer's witness, not by a request
  bool in_log_ = false;
};

// What a decision says to someone who asks.
Report report_of(const Decision& decision);

}  // namespace tmd::xa
