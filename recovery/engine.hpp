// recovery/engine.hpp: the whole daemon without its I/O. It joins the coordinator to the log and to
// the databases, and does all it does through a Runtime.
//
// Single-threaded. After any call or continuation, call poll(); and call it again by alarm().
#pragma once

#include <string>
#include <vector>

#include "recovery/deadlocks.hpp"
#include "recovery/inquiries.hpp"
#include "recovery/operations.hpp"
#include "recovery/restore_points.hpp"

namespace tmd::recovery {

class Engine final : private xa::Actions, private SiteListener, private Gate::Surroundings {
 public:
  // `state` is what Log::start() returned. `now` must be later than its horizon.
  Engine(Runtime& runtime, const Settings& settings, xa::LogState state, Time now);

  // From clients. These throw xa::ProtocolError, after which the caller closes the session.
  xa::Welcome open_session(std::string client, Time now);
  xa::Welcome reopen_session(xa::SessionId session, std::uint32_t sequence, std::string client,
                             Time now);
  void handle(xa::SessionId session, const xa::Begin& begin, Time now);
  void handle(xa::SessionId session, const xa::Check& check, Time now);
  void handle(xa::SessionId session, const xa::Enlisted& enlisted, Time now);
  void handle(xa::SessionId session, const xa::Intent& intent, Time now);
  void handle(xa::SessionId session, const xa::Commit& commit, Time now);
  void handle(xa::SessionId session, const xa::Abort& abort, Time now);
  void handle(xa::SessionId session, const xa::RollingBack& notice, Time now);
  void handle(xa::SessionId session, const xa::Release& release, Time now);
  void handle(xa::SessionId session, const xa::Inquire& inquire, Time now);
  void handle(xa::SessionId session, const xa::Share& share, Time now);
  void handle(xa::SessionId session, const xa::Join& join, Time now);
  void handle(xa::SessionId session, const xa::Vote& vote, Time now);
  void handle(xa::SessionId session, const xa::Seal& seal, Time now);
  void handle(xa::SessionId session, const xa::Await& await, Time now);
  void handle(xa::SessionId session, const xa::Why& why, Time now);
  void handle(xa::SessionId session, const xa::CloseGate& close, Time now);
  void handle(xa::SessionId session, const xa::OpenGate& open, Time now);
  void close_session(xa::SessionId session, Time now);

  // From operators.
  Operations& operations() { return operations_; }
  RestorePoints& restore_points() { return restore_points_; }
  void hurry(Time now);  // scans every database and retries every branch now

  LogWriter& log() { return log_; }  // sagas and the outbox share its writes

  void poll(Time now);
  Time alarm() const;

  // Whether stopping now would leave nothing for the next start, bar what waits for a database.
  bool at_rest() const;

  // The transactions that are open, may hold locks, or are damaged.
  std::vector<xa::Report> noteworthy() const;

  const xa::Coordinator& coordinator() const { return coordinator_; }
  const Provenance& provenance() const { return provenance_; }
  const Sites& sites() const { return sites_; }
  const Scanner& scanner() const { return scanner_; }
  const Deadlocks& deadlocks() const { return deadlocks_; }

 private:
  void answer(xa::SessionId session, const xa::Response& response) override;
  void record(const xa::Decision& decision, xa::Haste haste) override;
  void settle(const xa::Order& order) override;
  void watch(const BranchId& branch) override;
  void prune_witness(const BranchId& branch) override;
  void damaged(const xa::Decision& decision, const xa::Branch& branch, Time now) override;
  void say(Severity severity, const std::string& text) override;

  void scanned(const std::string& resource, std::vector<xa::PreparedBranch> prepared,
               Time now) override;
  void rewound(const std::string& resource, const std::string& loss, Time now) override;
  void resolved(const BranchId& branch, xa::Finding finding, Time now) override;
  void heuristic(const BranchId& branch, const std::string& reply, Time now) override;
  bool needs_witnesses(const TxId& id) const override;

  xa::Report explained(xa::Report report) const override;
  std::string loose_end() const override;

  Gate::Answer answer_from_gate(xa::SessionId session);
  Site* site_of(const BranchId& branch);
  void forget_old(Time now);

  Runtime& runtime_;
  Duration retention_;
  xa::Coordinator coordinator_;
  LogWriter log_;
  Provenance provenance_;
  Sites sites_;
  WitnessSearch search_;
  Scanner scanner_;
  Inquiries inquiries_;
  Operations operations_;
  Deadlocks deadlocks_;
  Gate gate_;
  RestorePoints restore_points_;
  Time upkeep_at_;
};

}  // namespace tmd::recovery
