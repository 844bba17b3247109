// recovery/operations.hpp: carries out what operators command.
//
// Invariant: who, when, what and why are durable in the audit trail before anything takes effect.
// What then happens is what the entry says, or else nothing.
#pragma once

#include <functional>
#include <string>

#include "recovery/scanner.hpp"
#include "xa/intervention.hpp"

namespace tmd::recovery {

// What a command would do, and how to do it.
struct Plan {
  // Gets why it failed, or nothing.
  using Done = std::function<void(const std::string& failure, Time)>;

  xa::Ruling ruling;
  std::function<void(Done, Time)> act;

  // If only the deed shows what was affected: that, for the audit trail.
  std::function<std::string()> result;
};

struct Operation {
  enum class Action { Commit, Abort, Forget, AcceptDatabase, AcceptLog, Drain, Undrain, HandOver };

  Action action = Action::Abort;
  std::string target;
  std::string resource;  // picks among unclaimed branches with one name
  std::string actor;
  std::string reason;
  bool force = false;
  std::string consequence;  // if not empty: the one that the operator has agreed to
  std::string obstacle;  // to a handover, which the daemon carries out and the engine only audits

  // For a command that the engine only audits, in place of `action`. The planner is asked again
  // once the entry is durable.
  std::string verb;
  std::function<Plan()> planner;
};

std::string_view to_string(Operation::Action action);

class Operations {
 public:
  using Answer = std::function<void(const xa::Ruling&)>;

  Operations(xa::Coordinator& coordinator, LogWriter& log, Provenance& provenance, Sites& sites,
             Scanner& scanner)
      : coordinator_(coordinator),
        log_(log),
        provenance_(provenance),
        sites_(sites),
        scanner_(scanner) {}

  xa::Ruling preview(const Operation& operation) { return plan(operation).ruling; }
  void perform(const Operation& operation, const Answer& answer, Time now);

  // Records an attempt that was turned away.
  void refuse(const Operation& operation, const std::string& refusal, Time now);

  // Goes up whenever clients must have their connections checked anew.
  std::uint32_t epoch() const { return epoch_; }

 private:
  using Done = Plan::Done;

  Plan plan(const Operation& operation);
  Plan plan_resolution(const Operation& operation);
  Plan plan_for_case(const TxId& id, const Operation& operation);
  Plan plan_for_unclaimed(const Operation& operation);
  Plan plan_for_resource(const Operation& operation);
  Plan plan_for_log();
  static Plan plan_handover(const Operation& operation);

  void act(const Operation& operation, const xa::Ruling& agreed, const Answer& answer, Time now);
  void note(const Operation& operation, std::string result, Time now);

  xa::Coordinator& coordinator_;
  LogWriter& log_;
  Provenance& provenance_;
  Sites& sites_;
  Scanner& scanner_;
  std::uint32_t epoch_ = 0;
};

}  // namespace tmd::recovery
