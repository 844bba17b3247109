#include "adapters/xopen/branch.hpp"

#include <thread>
#include <utility>

#include "adapters/xopen/xid.hpp"

namespace tmd::xopen {
namespace {

using xa::Finding;
using xa::Operation;
using xa::Reply;
using Status = Reply::Status;
using Twist = Reply::Twist;

// After about 130 ms of XA_RETRY a vote is given up, and a decided branch left to the daemon.
constexpr int kRetries = 7;

Reply reply_to(Verb verb, int code, Status status, Twist twist = Twist::None) {
  return {.status = status,
          .error = DatabaseError{.code = code, .message = describe(verb, code)},
          .conflict = code == XA_RBDEADLOCK || code == XA_RBTRANSIENT ||
                      (code == XA_RETRY && verb != Verb::Rollback),
          .twist = twist};
}

// The call did nothing, or has ended the branch without committing it.
bool declined(int code) {
  return is_rollback(code) || code == XAER_NOTA || code == XAER_PROTO || code == XAER_INVAL ||
         code == XAER_ASYNC || code == XA_RETRY;
}

class SwitchDriver final : public xa::BranchDriver {
 public:
  SwitchDriver(std::shared_ptr<Instance> instance, const xa::BranchId& branch)
      : instance_(std::move(instance)), name_(branch.str()), xid_(xid_of(branch)) {}

  Need need() const override { return Need::ThisThread; }

  xa::Started start(Deadline deadline) override {
    deadline_ = deadline;
    const int code = call(Verb::Start);
    exists_ = code == XA_OK || is_rollback(code);
    if (code == XA_OK) {
      return {.reply = {Status::Done}, .fingerprint = std::to_string(instance_->serial())};
    }
    return {reply_to(Verb::Start, code, Status::Refused), code == XAER_OUTSIDE};
  }

  void launch(Operation operation, bool /*in_background*/) override { operation_ = operation; }

  Reply collect(Deadline deadline) override {
    deadline_ = deadline;
    if (!instance_->callable()) return out_of_reach();
    switch (operation_) {
      case Operation::Prepare: return prepare();
      case Operation::CommitOnePhase: return commit_alone();
      case Operation::CommitPrepared: return finish(Verb::Commit);
      case Operation::Rollback: return roll_back();
      case Operation::RollbackPrepared: return finish(Verb::Rollback);
      case Operation::Abandon: break;  // the thread let go of it before it was prepared
    }
    return {Status::Refused};
  }

 private:
  int call(Verb verb, long flags = TMNOFLAGS) {
    for (int retries = 0;; ++retries) {
      const int code = instance_->call(verb, xid_, flags);
      if (code != XA_RETRY || retries == kRetries || Deadline::clock::now() >= deadline_) {
        return code;
      }
      std::this_thread::sleep_for(xa::backoff(retries, xa::Duration{1}, xa::Duration{64}));
    }
  }

  // The daemon finishes a prepared branch. Only its own thread can leave one that is not.
  Reply out_of_reach() {
    if (operation_ == Operation::Rollback) instance_->spoil();
    return {.status = Status::Refused,
            .remark = "the switch was closed, or belongs to another thread"};
  }

  Reply prepare() {
    if (const int code = call(Verb::End, TMSUCCESS); code != XA_OK) {
      return reply_to(Verb::End, code, Status::Refused);
    }
    const int code = call(Verb::Prepare);
    if (code == XA_OK) return {Status::Done};
    if (code == XA_RDONLY) return {.status = Status::Done, .twist = Twist::ReadOnly};
    return failed_vote(Verb::Prepare, code);
  }

  // With one branch, it does no damage whichever way the whole of it has gone.
  Reply commit_alone() {
    if (const int code = call(Verb::End, TMSUCCESS); code != XA_OK) {
      return reply_to(Verb::End, code, Status::Refused);
    }
    const int code = call(Verb::Commit, TMONEPHASE);
    if (code == XA_HEURMIX || code == XA_HEURHAZ) {
      return reply_to(Verb::Commit, code, Status::Lost, Twist::Heuristic);
    }
    if (is_heuristic(code)) call(Verb::Forget);
    if (finding_in(Verb::Commit, code) == Finding::Committed) return {Status::Done};
    return failed_vote(Verb::Commit, code);
  }

  // After any other error the call may have worked, unless the branch can still be rolled back.
  Reply failed_vote(Verb verb, int code) {
    if (is_rollback(code) || code == XAER_NOTA || (verb == Verb::Commit && code == XA_HEURRB)) {
      exists_ = false;
    } else if (!declined(code)) {
      const int undone = code == XAER_RMFAIL ? code : call(Verb::Rollback);
      exists_ = undone != XA_OK && !is_rollback(undone);
      if (exists_) return reply_to(verb, code, Status::Lost);
    }
    return reply_to(verb, code, Status::Refused);
  }

  Reply roll_back() {
    if (!exists_) return {Status::Done};
    const int ended = instance_->associated() ? call(Verb::End, TMFAIL) : XA_OK;
    if (instance_->associated()) instance_->spoil();
    Reply reply = finish(Verb::Rollback);
    if (reply.status != Status::Done && reply.error->code != XAER_NOTA) return reply;
    return reply.conflict ? reply : reply_to(Verb::End, ended, Status::Done);
  }

  Reply finish(Verb verb) {
    const int code = call(verb);
    const std::optional<Finding> finding = finding_in(verb, code);
    if (finding == finding_in(verb, XA_OK)) {
      if (is_heuristic(code)) call(Verb::Forget);
      return code == XA_OK ? Reply{Status::Done} : reply_to(verb, code, Status::Done);
    }
    Twist twist = is_heuristic(code) ? Twist::Heuristic : Twist::None;
    if (verb == Verb::Commit && (is_rollback(code) || (code == XAER_RMERR && gone()))) {
      twist = Twist::Undone;
    }
    return reply_to(verb, code, code == XAER_RMFAIL ? Status::Lost : Status::Refused, twist);
  }

  // By the standard, XAER_RMERR from a commit means that the branch is rolled back. Switches also
  // say it of one that is still prepared, and a scan that fails proves nothing.
  bool gone() {
    try {
      return !instance_->scan().contains(name_);
    } catch (const xa::ResourceError&) {
      return false;
    }
  }

  std::shared_ptr<Instance> instance_;
  std::string name_;
  XID xid_;
  Operation operation_ = Operation::Rollback;
  Deadline deadline_;
  bool exists_ = false;  // there is something to roll back
};

}  // namespace

std::unique_ptr<xa::BranchDriver> make_driver(std::shared_ptr<Instance> instance,
                                              const xa::BranchId& branch) {
  return std::make_unique<SwitchDriver>(std::move(instance), branch);
}

}  // namespace tmd::xopen
