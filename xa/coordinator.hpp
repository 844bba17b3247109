// xa/coordinator.hpp: the daemon's half of the protocol. It keeps the sessions and the live
// transactions, and brings each event to the transaction's Arbiter. No I/O, clock or threads.
//
// Invariant: an id becomes live at most once, on the session that it names, and only that session
// can have it committed. So an id that is not live, and whose session is closed or has moved past
// it, will never be granted: whatever the log holds for it then is final.
//
// Tested by tests/protocol/daemon/.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "xa/arbiter.hpp"

namespace tmd::xa {

class Coordinator {
 public:
  Coordinator(Actions& actions, LogId log, std::uint32_t incarnation, Time started,
              std::vector<ResourceInfo> resources, bool overlap);
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;

  // From clients. These throw ProtocolError, after which the caller closes the session.
  Welcome open_session(std::string client, Time now);
  // Only for a client inside the daemon, whose Begin is read before anyone learns of the id.
  // `sequence` is the last that the closed session used.
  Welcome reopen_session(SessionId session, std::uint32_t sequence, std::string client, Time now);
  void begin(SessionId session, const Begin& begin, Time now);
  void enlisted(SessionId session, const Enlisted& enlisted, Time now);
  void intent(SessionId session, Time now);
  void commit(SessionId session, const Commit& commit, Time now);
  void abort(SessionId session, const Abort& abort, Time now);
  void rolling_back(SessionId session, Time now);
  void release(SessionId session, const Release& release, Time now);
  void close_session(SessionId session, Time now);

  // From the processes of a shared transaction. await() returns the id if the transaction is no
  // longer live, and then the caller answers from the log.
  void share(SessionId session, const Share& share);
  Joined join(SessionId session, const Join& join, Time now);
  void vote(SessionId session, const Vote& vote, Time now);
  void seal(SessionId session, const Seal& seal, Time now);
  std::optional<TxId> await(SessionId session, Time now);

  // The transaction that a session has begun or joined, and not released.
  std::optional<TxId> current(SessionId session) const;
  TxId require_current(SessionId session) const;

  // Never later than the next time that wake() has something to do.
  Time alarm() const { return alarm_; }
  void wake(Time now);

  // From the log.
  void recorded(const TxId& id, Time now);
  void log_failed(const std::string& cause);
  void log_mended() { court_.log_failure.clear(); }

  // From recovery.

  void has_waiters(const BranchId& branch, Time now);

  // While the objection is not empty, no commit that writes to the resource is granted.
  void object(const std::string& resource, const std::string& objection);

  // Takes over a transaction that is not live, and the branches of it that were found prepared.
  // Returns those that the decision does not cover.
  std::set<BranchId> adopt(Decision decision, const std::set<BranchId>& prepared, Time now);

  enum class Claim {
    Handled,    // live, or about to be
    Dormant,    // not live and never will be: the log has the last word
    Uncovered,  // not among the branches that its transaction committed with
  };
  Claim found(const BranchId& branch, Time now);
  Branch sighted(const BranchId& branch) const;

  void settled(const BranchId& branch, Finding finding, Time now);
  void troubled(const BranchId& branch, const std::string& trouble);

  // The latest time up to `wish` before which no undecided transaction began. From now on, a
  // missing witness proves nothing for one that turns up with an earlier begin time.
  Time yield_evidence(Time wish);

  // From operators. There is no ruling on a transaction that is not live.
  std::optional<Ruling> rule(const TxId& id, const Intervention& intervention) const;
  void intervene(const TxId& id, const Intervention& intervention, Time now);
  void doubt_inherited(Time now);
  std::optional<TxId> awaiting_evidence_from(const std::string& resource) const;

  // For deadlock detection. The branches of all undecided transactions, but none unless one that
  // has several began no later than `long_ago`.
  std::vector<BranchId> open_branches(Time long_ago) const;
  bool undecided(const TxId& id) const;
  std::optional<TxId> youngest_abortable(std::span<const TxId> ids) const;
  void sacrifice(const TxId& id, const std::string& reason, Time now);

  // For the gate. See Arbiter::committing().
  std::vector<TxId> committing() const;
  bool is_committing(const TxId& id) const;
  void hasten(const TxId& id, Time now);

  // For those who ask.
  bool knows(const TxId& id) const { return live_.contains(id) || expects(id); }
  std::optional<Report> report(const TxId& id) const;
  std::vector<Report> noteworthy() const;
  std::size_t session_count() const { return sessions_.size(); }
  std::size_t live_count() const { return live_.size(); }
  const Court& court() const { return court_; }

 private:
  struct Session {
    std::string client;
    std::uint32_t sequence = 0;
    std::optional<TxId> current;
    Seat seat = kInitiator;  // in that one
    std::optional<TxId> last_begun;
  };

  // Runs an event on a live transaction, then drops it if it is over.
  template <class Event>
  void deliver(const TxId& id, Event event);

  TxId require_begun(SessionId session) const;
  bool expects(const TxId& id) const;
  const ResourceInfo* resource(const std::string& name) const;
  std::string objection_to(const Arbiter& tx) const;

  Court court_;
  LogId log_;
  std::uint32_t incarnation_;
  Time started_;
  std::vector<ResourceInfo> resources_;
  bool overlap_;
  std::map<std::string, std::string> objections_;
  std::unordered_map<SessionId, Session> sessions_;
  std::map<TxId, Arbiter> live_;
  SessionId last_session_ = 0;
  Time alarm_ = kNever;
  Time evidence_from_;
};

}  // namespace tmd::xa
