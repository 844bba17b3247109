// tmd/api/agent.hpp: the client's half of the protocol, run in the daemon for an HTTP caller. It
// takes the steps of client/work.cpp, with the same Committer, and has the caller run the SQL.
//
// Invariant: destroying an Agent is to the engine the death of a client, so it is safe at any time.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tmd/api/remote_branch.hpp"
#include "tmd/api/switchboard.hpp"
#include "xa/committer.hpp"

namespace tmd::daemon {

// Hold it by shared_ptr, also during a call.
class Agent : public std::enable_shared_from_this<Agent> {
 public:
  using Publish = std::function<void(api::Step)>;

  Agent(Switchboard& board, Histogram& commits, const Admission& admission,
        const api::Options& options, Publish publish);

  // Each leads to one published step, now or later, or throws Rejection and changes nothing. The
  // next call comes only after that step.
  void begin(const api::BeginRequest& request);
  void join(const api::JoinRequest& request);
  void enlist(const api::EnlistRequest& request);
  void take_results(const api::ResultsRequest& request);
  void commit(const api::CommitRequest& request);
  void prepare();
  void wait();
  void rollback(const std::string& reason);

  // When the call that follows the last step is due.
  Steady::time_point call_due() const { return board_.clock().steady(call_due_); }

 private:
  using Committer = xa::Committer;
  using Step = Committer::Step;
  using Enlistments = google::protobuf::RepeatedPtrField<api::Enlistment>;
  using Then = std::function<void()>;

  void require(api::Step::State state) const;

  // agent_enlistment.cpp
  void admit(const Enlistments& wishes, Committer trial) const;
  const xa::ResourceInfo& resource(const std::string& name) const;
  void start_branches(const Enlistments& wishes);
  void check_resources(std::size_t from);
  void count_started(std::size_t from);
  void announce(const std::vector<xa::Started>& starts);
  bool checked(const std::string& fingerprint, const xa::Check& check, const Then& again);
  void fail(const xa::Cause& cause);

  void drive(const Step& step);
  void take(const Committer::Work& work);
  void take(const Committer::Ask& ask);
  void take(const Committer::Poll& poll);
  void take(const Committer::Conclusion& conclusion);
  void take(const xa::Request& notice);

  // Has the caller run what the branches hold.
  void run(xa::Time until, Then then);
  void publish(api::Step::State state, api::Step step = {});

  // For a callback: does nothing once this agent is gone, and keeps it alive meanwhile.
  template <class Action>
  auto guarded(Action action) {
    return [weak = weak_from_this(), action = std::move(action)](const auto&... arguments) {
      if (const auto alive = weak.lock()) action(arguments...);
    };
  }

  xa::Time now() const { return board_.clock().now(); }

  Switchboard& board_;
  Histogram& commits_;
  Publish publish_;
  std::string account_;
  std::string client_;
  xa::Duration patience_;
  std::shared_ptr<Line> line_;
  xa::TxId id_;
  std::string token_;
  Committer committer_;
  std::vector<RemoteBranch> branches_;
  api::Step::State state_ = api::Step::RUN;
  xa::Time run_until_;
  xa::Time call_due_;
  Then after_run_;
  std::optional<Step> after_vote_;
  std::optional<Steady::time_point> committing_since_;
  Timer timer_;
};

}  // namespace tmd::daemon
