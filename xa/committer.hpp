// xa/committer.hpp: the client's half of the protocol. It ends one transaction.
// Each event returns the next step to take. No I/O, clock or threads.
//
//   one-phase      end the readers; commit the writer
//   classic        end the readers and prepare all; ask; commit all
//   overlapped     end the readers; send the intent and prepare all; ask; commit all
//   last resource  end the readers; send the intent and prepare the others; ask; commit the last
//                  resource; commit the others
//
// xa/committer_joins.cpp has the steps for a transaction of several processes.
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

std::string no_such_resource(std::span<const ResourceInfo> known);

inline const Cause kRolledBackOnPurpose{"the application rolled it back"};
inline const Cause kTimeout{kTimeoutPassed};
inline const Cause kDaemonLost{.reason = "the connection to tmd was lost", .retryable = true};

class Committer {
 public:
  struct Command {
    BranchNumber branch = 0;  // its place among those added
    Operation operation = Operation::Rollback;
  };

  // Run these all at once; then worked(), with the replies in the same order.
  struct Work {
    std::vector<Command> commands;
    Time until;

    // If so, send RollingBack first.
    bool undoes_a_prepare() const;
  };

  // Send it on the transaction's session; then answered() or unsent().
  struct Ask {
    Request request;
    Time until;
  };

  // Send Inquire on any session, no sooner than `at`; then answered().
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
  Committer(Time begun, Time deadline, Duration patience, bool overlap)
      : begun_(begun), deadline_(deadline), patience_(patience), overlap_(overlap) {}

  static Committer of_joiner(Time begun, const Joined& joined, Duration patience);
  bool is_joiner() const { return path_ == Path::Joined; }

  // Others may have joined from now on.
  void share() { shared_ = true; }
  void expect_joins(std::uint32_t joins) { seal_.joins = joins; }

  // Why no such branch can be added; empty if one can.
  std::string objection_to(const ResourceInfo& resource, bool writes) const;
  BranchNumber next_number() const { return static_cast<BranchNumber>(first_ + parts_.size()); }

  // A branch has started.
  void add(const ResourceInfo& resource, bool writes);
  bool has_last_resource() const;

  // The work that commit() is sure to give first, unless it rolls back; empty if that depends on
  // the daemon. A driver that is far from the Committer may begin it as it calls commit(), and then
  // says so first. That work is given in any case, so that its replies can be told.
  std::vector<Command> head_start() const;
  void take_head_start() { started_ahead_ = true; }

  // How it ends if every reply to the last Work is Done, where that is a commit's phase two and
  // nothing else remains to wait for.
  std::optional<Conclusion> foresee(Time now) const;

  // One of these starts the ending. A joiner prepares instead of committing.
  Step commit(Time now);
  Step prepare(Time now);
  Step rollback(Cause cause, Time now);
  Step withdraw(Time now);  // a rollback that first asks whether a joiner's failure was behind it

  Step worked(std::span<const Reply> replies, Time now);
  Step told(bool sent, Time now);
  Step answered(const std::optional<Response>& answer, Time now);
  Step unsent(Time now);

  // In place of a Poll: stops waiting, and leaves what is prepared to the daemon.
  Step leave(Time now);

  // A joiner's vote is out, and it has heard of no outcome.
  bool awaits_initiator() const;

  // After this Release, there is only the wait for the joiners to commit.
  bool only_joiners_remain() const;

  // The application has been told of the commit before phase two, so "unknown" is no longer an
  // answer.
  void promise() { commit_on_record_ = true; }

  // The resources whose branches are not known to have ended.
  std::vector<std::string> unfinished() const;

  Time deadline() const { return deadline_; }
  bool overdue(Time now) const { return now >= deadline_; }
  bool may_be_victim(Time now) const { return now >= begun_ + kYoungestVictim; }  // of a deadlock

 private:
  enum class Path { OnePhase, Classic, Overlapped, LastResource, Joined };
  enum class Phase {
    Open,
    Sealing,
    Reading,  // the readers end
    Intending,
    MakingSure,  // that a lone writer is no victim
    Voting,
    Overtaken,  // a head start ends, for a transaction that is to roll back
    Asking,
    CommittingAlone,  // a lone writer, or the last resource
    Finishing,
    Wondering,  // why it was rolled back
    Releasing,
    Confirming
  };
  enum class Stage { Active, Prepared, Finished, HandedOver, Elsewhere };

  struct Part {
    Branch branch;
    Stage stage = Stage::Active;
    Reply::Twist twist = Reply::Twist::None;
  };

  Step sealed(const Sealed& sealed, Time now);
  Step noted(Time now);
  Step granted(Time now);
  Step heard(const Report& report, Time now);
  Step silence(Time now);

  Step set_out(Time now);
  Path choose_path() const;
  Step vote(std::vector<Command> commands, Time now);
  Step voted(Time now);
  std::vector<Command> votes(bool readers, bool writers) const;
  Command command(const Part& part, Operation operation) const;
  void note(Command command, const Reply& reply, Time now);
  std::vector<BranchNumber> with(Reply::Twist twist) const;
  Step after_readers(Time now);
  Step ask_why(Phase phase, Time now);
  Step made_sure(const Report* report, Time now);
  Step commit_alone(Time now);
  Step committed_alone(Reply::Status status, Time now);
  Step ask(Request request, Time now);
  Step finish(Outcome outcome, Time now);
  Step poll_or_give_up(Time now);
  Step work(Phase phase, std::vector<Command> commands, Time until);
  Step finished(Time now);
  Step told_why(const Report* report);
  Release release();
  Conclusion conclude();
  bool confirmed_by(const Report& report);
  void blame(const Part& part, const Reply& reply, Time now);
  bool holds_last_resource() const;
  bool has_joined_writers() const;
  void renew_patience(Time now);

  Time begun_;
  Time deadline_;
  Duration patience_;
  bool overlap_;
  Path path_ = Path::OnePhase;
  Phase phase_ = Phase::Open;
  BranchNumber first_ = 0;
  bool shared_ = false;
  Seal seal_;
  bool withdrawing_ = false;
  bool started_ahead_ = false;  // the prepares are under way, and no Work has named them yet
  bool noted_ = false;          // the daemon has this joiner's vote
  std::vector<Part> parts_;     // its own, and then those that are prepared elsewhere
  std::vector<Command> commands_;
  Conclusion conclusion_;
  Conclusion damage_{Outcome::Mixed};  // as far as resource managers have told this client of any
  bool needs_confirmation_ = false;
  bool commit_on_record_ = true;  // in the log, or in a witness
  Time give_up_at_;
  int polls_ = 0;
};

}  // namespace tmd::xa
