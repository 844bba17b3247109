// xa/committer.hpp: the client's half of the protocol. It ends one transaction.
// Each event returns the next step to take. No I/O, clock or threads.
//
//   one-phase      end the readers; commit the writer
//   classic        end the readers and prepare all; ask; commit all
//   overlapped     end the readers; send the intent and prepare all; ask; commit all
//   last resource  end the readers; send the intent and prepare the others; ask; commit the last
//                  resource; commit the others
//
// Invariant: once an intent or a request to commit may have reached the daemon, a prepared branch
// is rolled back only on the daemon's word, or when some writer is sure never to prepare or commit.
// A lost connection or a long silence is neither: the branches stay prepared, and the outcome is
// unknown. Readers end before the intent, because recovery cannot see their votes.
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

inline const Cause kTimeout{"its timeout passed"};
inline const Cause kDaemonLost{.reason = "the connection to tmd was lost", .retryable = true};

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

  // Send it on the transaction's session; then granted(), heard(), silence() or unsent().
  struct Ask {
    Request request;  // Commit or Abort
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

  // An Intent or a Release is sent on the transaction's session; then told().
  using Step = std::variant<Work, Intent, Ask, Poll, Release, Conclusion>;

  // `overlap` is the daemon's setting.
  Committer(Time deadline, Duration patience, bool overlap)
      : deadline_(deadline), patience_(patience), overlap_(overlap) {}

  // A branch has started. They are numbered in this order.
  void add(const ResourceInfo& resource, bool writes);
  bool has_last_resource() const;

  // One of these two starts the ending.
  Step commit(Time now);
  Step rollback(Cause cause, Time now);

  Step worked(std::span<const Reply> replies, Time now);
  Step told(bool sent, Time now);
  Step granted(Time now);
  Step heard(const Report& report, Time now);
  Step silence(Time now);
  Step unsent(Time now);

  // The application has been told of the commit before phase two, so "unknown" is no longer an
  // answer.
  void promise() { commit_on_record_ = true; }

  // The resources whose branches are not known to have ended.
  std::vector<std::string> unfinished() const;

  bool overdue(Time now) const { return now >= deadline_; }

 private:
  enum class Path { OnePhase, Classic, Overlapped, LastResource };
  enum class Phase {
    Open,
    Reading,  // the readers end
    Intending,
    Voting,
    Asking,
    CommittingAlone,  // a lone writer, or the last resource
    Finishing,
    Releasing,
    Confirming
  };
  enum class Stage { Active, Prepared, Finished, HandedOver };

  struct Part {
    Branch branch;
    Stage stage = Stage::Active;
    Reply::Twist twist = Reply::Twist::None;
  };

  Path choose_path() const;
  std::vector<Command> votes(bool readers, bool writers) const;
  void note(Command command, const Reply& reply, Time now);
  std::vector<BranchNumber> with(Reply::Twist twist) const;
  Step after_readers(Time now);
  Step commit_alone(Time now);
  Step committed_alone(Reply::Status status, Time now);
  Step ask(Request request, Time now);
  Step finish(Outcome outcome, Time now);
  Step poll_or_give_up(Time now);
  Step work(Phase phase, std::vector<Command> commands, Time until);
  Release release();
  Conclusion conclude();
  bool confirmed_by(const Report& report);
  void blame(const Part& part, const Reply& reply, Time now);
  bool holds_last_resource() const;

  Time deadline_;
  Duration patience_;
  bool overlap_;
  Path path_ = Path::OnePhase;
  Phase phase_ = Phase::Open;
  std::vector<Part> parts_;
  std::vector<Command> commands_;
  Conclusion conclusion_;
  Conclusion damage_{Outcome::Mixed};  // as far as resource managers have told this client of any
  bool needs_confirmation_ = false;
  bool commit_on_record_ = true;  // in the log, or in a witness
  Time give_up_at_;
  int polls_ = 0;
};

}  // namespace tmd::xa
