// xa/committer.hpp: the client's half of the protocol. It ends one transaction.
// Each event returns the next step to take. No I/O, clock or threads.
//
// Invariant: once the request to commit may have reached the daemon, a prepared branch is committed
// or rolled back only on the daemon's word. A lost connection or a long silence is no word: the
// branches stay prepared, and the outcome is unknown.
//
// Invariant: a branch counts as finished only if its own connection said so. Every other is handed
// to the daemon, which asks the database.
//
// Tested by tests/protocol/client/.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "xa/branch_sql.hpp"
#include "xa/messages.hpp"

namespace tmd::xa {

// Why a transaction did not simply commit.
struct Cause {
  std::string reason;
  std::string resource;
  std::optional<DatabaseError> error;
  bool retryable = false;
};

Cause cause_of(const std::string& resource, const Reply& reply);

class Committer {
 public:
  struct Command {
    BranchNumber branch = 0;
    Operation operation = Operation::Rollback;
  };

  // Run these all at once; then worked(), with the replies in the same order.
  struct Work {
    std::vector<Command> commands;
    Time until;
  };

  // Send Commit on the transaction's session; then heard(), silence() or unsent().
  struct Ask {
    Time until;
  };

  // Send Inquire on any session, no sooner than `at`; then heard() or silence().
  struct Poll {
    Time at;
    Time until;
  };

  // The end.
  struct Conclusion {
    Outcome outcome = Outcome::Unknown;
    Cause cause;
    std::vector<std::string> pending;
    std::vector<std::string> damaged;
  };

  // For a Release: send it on the transaction's session, if that is open; then released().
  using Step = std::variant<Work, Ask, Poll, Release, Conclusion>;

  Committer(Time deadline, Duration patience) : deadline_(deadline), patience_(patience) {}

  // A branch has started. They are numbered in this order.
  void add(std::string resource, bool writes);

  // One of these two starts the ending.
  Step commit(Time now);
  Step rollback(Cause cause, Time now);

  Step worked(std::span<const Reply> replies, Time now);
  Step heard(const Report& report, Time now);
  Step silence(Time now);
  Step unsent(Time now);
  Step released(Time now);

  bool overdue(Time now) const { return now >= deadline_; }

 private:
  enum class Phase { Open, Voting, CommittingAlone, Asking, Finishing, Confirming };
  enum class Stage { Active, Prepared, Finished, HandedOver };

  struct Part {
    std::string resource;
    bool writes = true;
    Stage stage = Stage::Active;
  };

  Step after_votes(Time now);
  Step finish(Outcome outcome, Time now);
  Step poll_or_give_up(Time now);
  Step work(Phase phase, std::vector<Command> commands, Time until);
  Release release();
  bool confirmed_by(const Report& report);
  void blame(BranchNumber branch, const Reply& reply, Time now);
  bool two_phase() const;

  Time deadline_;
  Duration patience_;
  Phase phase_ = Phase::Open;
  std::vector<Part> parts_;
  std::vector<Command> commands_;
  Conclusion conclusion_;
  bool needs_confirmation_ = false;
  Time give_up_at_;
  int polls_ = 0;
};

inline const Cause kTimeout{"its timeout passed"};
inline const Cause kDaemonLost{.reason = "the connection to tmd was lost", .retryable = true};

}  // namespace tmd::xa
