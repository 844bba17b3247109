// client/work.hpp: one transaction in the client. It enlists branches, and then carries out the
// steps that xa::Committer gives it.
#pragma once

#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <tmd/client.hpp>

#include "client/branch.hpp"
#include "client/opening.hpp"

namespace tmd::client {

class Work {
 public:
  Work(std::shared_ptr<SessionPool> pool, Opening opening, const TransactionOptions& options);
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;
  ~Work();

  // In a child of fork() it does nothing. The connections are the parent's, and a thread that the
  // child lacks may have been in the middle of any call.
  static void operator delete(Work* work, std::destroying_delete_t);
  static void operator delete(void* memory) { ::operator delete(memory); }
  static void* operator new(std::size_t size) { return ::operator new(size); }

  const std::string& id() const { return name_; }

  bool ended() const { return conclusion_.has_value(); }

  // As Transaction's.
  const std::string& token();
  void expect_joins(unsigned joins);
  void enlist(std::string_view resource, std::unique_ptr<Participant> connection,
              const BranchOptions& options);
  Receipt commit(Until until);
  Receipt finish();
  void rollback();

  // Around the enlisting of a snapshot's branches.
  void close_gate();
  void open_gate();

  // For a joiner: the steps up to its vote, and those after it. On a stop, it leaves what is still
  // prepared to the daemon.
  void prepare();
  Outcome see_through(std::stop_token stop);

  // Rolls back, unless it has ended or is committed.
  void abandon();

  // The same. Returns whether it was rolled back and a rerun may succeed.
  bool withdraw();

 private:
  using Step = xa::Committer::Step;
  enum class Snapshot { No, Gathering, Taken };

  void require_ours(std::string_view action) const;
  void require_open(std::string_view action) const;
  const xa::ResourceInfo& admit(std::string_view resource, const Participant* connection,
                                bool read_only) const;
  void have_checked(const std::string& fingerprint, const xa::Check& check);
  template <class Answer>
  Answer ask(const xa::Request& request);
  void pass_gate(const xa::Request& request);
  [[noreturn]] void fail(xa::Cause cause);

  void drive(Step step, Until until = Until::Visible);
  bool put_off(const Step& step);
  bool only_visibility_remains(const xa::Committer::Work& work) const;
  std::size_t launch(const xa::Committer::Work& work);
  Step collect(const xa::Committer::Work& work, std::size_t first);
  Step take(const xa::Committer::Work& work);
  Step take(const xa::Committer::Ask& ask);
  Step take(const xa::Committer::Poll& poll);
  Step take(const xa::Request& notice);

  xa::Time now() const { return session_->now(); }

  Origin origin_;
  std::shared_ptr<SessionPool> pool_;
  TransactionOptions options_;
  std::unique_ptr<Session> session_;
  xa::TxId id_;
  std::string name_;
  std::string token_;
  xa::Committer committer_;
  std::vector<Branch> branches_;
  Snapshot snapshot_ = Snapshot::No;
  std::function<Step()> rest_;  // after commit(Until::Durable), or a joiner's vote
  std::stop_token stop_;
  std::optional<xa::Committer::Conclusion> conclusion_;
};

}  // namespace tmd::client
