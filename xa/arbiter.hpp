// xa/arbiter.hpp: decides the outcome of one transaction, and follows each branch to its end.
// Events in, actions out. No I/O, clock or threads.
//
//   one-phase      Active --(aborted)--> Ending --(the lone writer's witness)--> Decided
//   classic        Active --(asked)--> Deciding --(record durable)--> Decided
//   overlapped     Active --(intent)--> Preparing --(asked, intent durable)--> Decided
//   last resource  Active --(intent)--> Preparing --(the same)--> Granted --(released)--> Decided
//   by evidence    Granted, or an inherited intent --> Weighing --> Deciding --> Decided
//
// Invariant: nothing is acted on or reported until recovery would reach the same outcome. Without
// an intent, recovery aborts, so a commit waits for its record and an abort does not. With one,
// recovery commits what is all prepared, so an abort waits for its record and a commit does not. A
// failed log write decides nothing: the record may have reached the disk.
//
// Invariant: "rolled back" is said only of work that can no longer commit. A lone writer commits
// without asking, and a last resource after the grant, so there only the database can tell.
//
// Invariant: a witness row stays until a durable record says that every branch is settled.
//
// Tested by tests/protocol/daemon/.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "xa/actions.hpp"
#include "xa/company.hpp"
#include "xa/evidence.hpp"
#include "xa/intervention.hpp"
#include "xa/messages.hpp"

namespace tmd::xa {

// How long a client has to itself, after the answer, to finish its branches.
inline constexpr Duration kClientsTurn{1000};

// During that time, this often, the daemon looks whether a branch holds others up.
inline constexpr Duration kWatchInterval{50};

// How long the victim of a deadlock has to roll back, before its connections are ended.
inline constexpr Duration kVictimsTurn{400};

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

  // A transaction from the log. resume() takes it over.
  Arbiter(Court& court, Decision decision, Time now);
  void resume(Time now);

  // From its client. These throw ProtocolError. An objection, if not empty, leads to an abort.
  void enlisted(Branch branch, Time now);
  void intended(const std::string& objection, Time now);
  void ended(Seat seat, std::span<const BranchNumber> numbers);  // by a prepare that found no write
  void asked(const std::string& objection, Time now);
  void vetoed(const std::string& reason, Time now);
  void rolling_back(Seat seat, Time now);
  void released(const Release& release, Time now);

  void client_lost(Time now);

  // From the processes of a shared transaction. joined() is for one that opens_to() has let in, and
  // a joiner that leaves without a release was lost. These throw ProtocolError.
  void shared(std::string secret);
  bool opens_to(std::string_view secret) const;
  Joined joined(SessionId session, std::string client, Time now);
  void joiner_enlisted(Seat seat, Branch branch, Time now);
  void voted(Seat seat, Time now);
  void close_company(const Seal& seal, Time now);
  void awaited(Seat seat, Time now);
  void joiner_left(Seat seat, const std::optional<Release>& release, Time now);
  Seat seat_of(BranchNumber number) const;

  // When wake() must next be called.
  Time alarm() const { return std::min({alarm_, watch_at_, company_ ? company_->alarm : kNever}); }
  void wake(Time now);

  // From the log.
  void recorded(Time now);
  void log_failed();

  // From the databases. found() is false for a branch that the decision does not cover.
  bool found(Branch branch, Time now);
  void settled(BranchNumber number, Finding finding, Time now);
  void troubled(BranchNumber number, const std::string& trouble);
  void has_waiters(BranchNumber number, Time now);

  // From an operator. intervene() needs a ruling without a refusal.
  Ruling rule(const Intervention& intervention) const;
  void intervene(const Intervention& intervention, Time now);
  void doubt(Time now);  // it was inherited from a log that has lost its later part

  // For deadlock detection. A rerun counts as old as its first attempt.
  void rerun_of(Time first_begun) { first_begun_ = std::min(first_begun_, first_begun); }
  Time first_begun() const { return first_begun_; }
  std::vector<BranchId> open_branches() const;
  bool abortable() const;
  void sacrifice(const std::string& reason, Time now);

  // For the gate: whether it is, or may soon be, committed on only some databases. hasten() ends
  // the turn of its clients.
  bool committing() const;
  void hasten(Time now);

  Report report() const;
  bool writes_to(const std::string& resource) const;
  bool undecided() const { return phase_ != Phase::Ending && phase_ != Phase::Decided; }

  // Whether an operator should see it: it is open, may hold locks, or is damaged.
  bool noteworthy() const;

  // Nothing more can happen that the log or the databases will not tell.
  bool disposable() const;

 private:
  enum class Phase { Active, Preparing, Granted, Weighing, Deciding, Ending, Decided };
  enum class Logged { Nothing, Intent, Outcome };

  // Reaching a decision.
  void add(Branch branch, Time now);
  std::string obstacle(const std::string& objection, Time now) const;
  void seal();
  void await_answer(Time now);
  void grant(Time now);
  void interrupt(const std::string& reason, Time now);
  void seek_evidence(Time now);
  void count_vote(BranchNumber number, Finding finding, Time now);
  void decide_durably(Resolution resolution, std::string reason);
  void decide(Resolution resolution);
  void proceed(Time now);

  // The client's turn.
  void start_turn(Time now);
  void start_watch(Time now);
  void watch_late_branches(Time now);
  void end_turn(const char* reason, Time now);

  // Carrying it out.
  void accept_finished(Seat seat, const Release& release, Time now);
  void add_late(Branch branch, Time now);
  void take_over(Seat seat, Time now);
  void order(Branch& branch, Time due);
  void judge(Branch& branch, Finding finding, Time now);
  void abort_as_two_phase(Time now);
  void conclude(Time now);
  void save(Haste haste);

  // Joiners.
  std::string obstacle_to(const Seal& seal, Time now) const;
  void require_closed_company() const;
  bool may_commit_alone() const;
  void serve_company(Time now);
  Time eviction_time(const Branch& branch) const;

  Ruling rule_on_forgetting(const Intervention& intervention) const;
  void forget(const Intervention& intervention, Time now);

  Court& court_;
  Decision decision_;
  Phase phase_;
  Time deadline_;  // from then on, connections that hold the initiator's branches are ended
  Time alarm_ = kNever;
  Time watch_at_ = kNever;
  Time watch_until_;
  Time first_begun_ = decision_.id.begun;
  std::unique_ptr<Evidence> evidence_;  // while weighing
  std::unique_ptr<Company> company_;    // once it is shared
  BranchNumber enlisted_ = 0;

  Logged logged_ = Logged::Nothing;  // by the last record, durable or not
  int unsynced_records_ = 0;
  bool outcome_durable_ = false;

  bool attended_ = false;  // its client is still connected, and has not released it
  bool sealed_ = false;    // no more branches may come
  bool asked_ = false;
  bool rolling_back_ = false;
  bool awaits_answer_ = false;
  bool provable_ = true;
  bool victim_ = false;
  bool inferred_ = false;  // decided by a lone writer's commit, not by a request
};

}  // namespace tmd::xa
