#include "recovery/operations.hpp"

#include <fmt/format.h>

#include <utility>

#include "xa/move_marks.hpp"

namespace tmd::recovery {
namespace {

using Action = Operation::Action;
using xa::Resolution;

constexpr const char* kChanged = "its state has changed meanwhile; look again";
constexpr const char* kUnaudited = "the audit trail cannot be written: ";

std::optional<Resolution> resolution_of(Action action) {
  if (action == Action::Forget) return std::nullopt;
  return action == Action::Commit ? Resolution::Commit : Resolution::Abort;
}

std::string signature(const Operation& operation) {
  return fmt::format("{} ({})", operation.reason, operation.actor);
}

}  // namespace

std::string_view to_string(Action action) {
  switch (action) {
    case Action::Commit: return "commit";
    case Action::Abort: return "abort";
    case Action::Forget: return "forget";
    case Action::AcceptDatabase:
    case Action::AcceptLog: return "accept";
    case Action::Drain: return "drain";
    case Action::Undrain: return "undrain";
    case Action::HandOver: return "handover";
  }
  return {};
}

void Operations::perform(const Operation& operation, const Answer& answer, Time now) {
  xa::Ruling ruling = preview(operation);
  if (const std::string& failure = coordinator_.court().log_failure; !failure.empty()) {
    return answer({kUnaudited + failure});
  }
  if (ruling.refusal.empty()) {
    if (operation.reason.find_first_not_of(" \t\r\n") == std::string::npos) {
      ruling.refusal = "it needs a reason";
    } else if (!operation.consequence.empty() && operation.consequence != ruling.consequence) {
      ruling.refusal = kChanged;
    } else if (ruling.needs_force && !operation.force) {
      ruling.refusal = "it goes beyond what the log and the evidence imply, and needs --force";
    }
  }
  if (!ruling.refusal.empty()) {
    refuse(operation, ruling.refusal, now);
    return log_.flush([answer, ruling](const std::string&, Time) { answer(ruling); });
  }

  note(operation, (ruling.needs_force ? "forced: " : "accepted: ") + ruling.consequence, now);
  log_.flush([this, operation, ruling, answer](const std::string& failure, Time at) {
    if (failure.empty()) return act(operation, ruling, answer, at);
    note(operation, fmt::format("failed: {}{}", kUnaudited, failure), at);
    answer({kUnaudited + failure});
  });
}

void Operations::refuse(const Operation& operation, const std::string& refusal, Time now) {
  if (coordinator_.court().log_failure.empty()) note(operation, "refused: " + refusal, now);
}

void Operations::act(const Operation& operation, const xa::Ruling& agreed, const Answer& answer,
                     Time now) {
  const Plan current = plan(operation);
  const Done done = [this, operation, agreed, answer, result = current.result](
                        const std::string& failure, Time at) {
    if (failure.empty() && result) note(operation, "done: " + result(), at);
    if (!failure.empty()) note(operation, "failed: " + failure, at);
    // From here on a log failure only delays the effect, so it must not be reported as a refusal.
    log_.when_durable([answer, agreed, failure](Time) {
      answer({failure, agreed.consequence, agreed.needs_force});
    });
  };
  if (current.ruling != agreed) return done(kChanged, now);
  current.act(done, now);
}

Plan Operations::plan(const Operation& operation) {
  if (operation.planner) return operation.planner();
  switch (operation.action) {
    case Action::Commit:
    case Action::Abort:
    case Action::Forget: return plan_resolution(operation);
    case Action::AcceptLog: return plan_for_log();
    case Action::HandOver: return plan_handover(operation);
    default: return plan_for_resource(operation);
  }
}

Plan Operations::plan_resolution(const Operation& operation) {
  const std::optional<BranchId> branch = BranchId::parse(operation.target);
  const std::optional<TxId> id = branch ? branch->tx : TxId::parse(operation.target);
  // One branch of an undecided transaction would leave the others, and the outcome, unrecorded.
  if (id && provenance_.distrust().empty() && scanner_.undecidable(*id)) {
    return plan_for_case(*id, operation);
  }
  if (!id || (branch && !scanner_.unclaimed_named(operation.target).empty())) {
    return plan_for_unclaimed(operation);
  }
  if (!provenance_.distrust().empty()) {
    return {{provenance_.distrust() + "; accept the log first"}};
  }

  xa::Intervention intervention{resolution_of(operation.action), {}, signature(operation)};
  if (branch) intervention.branch = branch->number;
  const std::optional<xa::Ruling> ruling = coordinator_.rule(*id, intervention);
  if (!ruling) return plan_for_case(*id, operation);
  return {*ruling, [this, id, intervention](const Done& done, Time now) {
            coordinator_.intervene(*id, intervention, now);
            done("", now);
          }};
}

// A transaction of this log that it has no decision for gets the operator's.
Plan Operations::plan_for_case(const TxId& id, const Operation& operation) {
  std::optional<xa::Decision> decision = scanner_.undecidable(id);
  if (!decision) {
    return {{scanner_.knows(id) || id.log != provenance_.log()
                 ? "tmd cannot decide it as a whole; name one of its branches"
                 : "it is not open, pending or damaged"}};
  }
  const std::optional<Resolution> wish = resolution_of(operation.action);
  if (!wish) return {{"it is not decided; commit or abort it"}};

  xa::Ruling ruling{.needs_force = true};
  if (!decision->commits()) {
    ruling.consequence = fmt::format(
        "All its prepared branches are made to {}. Nothing shows what became of any other branch.",
        xa::to_string(*wish));
  } else if (*wish == Resolution::Commit) {
    ruling = {.consequence =
                  "All its prepared branches are committed, like the one that already is."};
  } else {
    ruling.consequence =
        "All its prepared branches are rolled back, although another is committed. The outcome "
        "will be "
        "mixed.";
  }
  decision->resolution = *wish;
  decision->reason = "an operator decided it: " + signature(operation);
  return {ruling, [this, decision](const Done& done, Time now) {
            scanner_.overrule(*decision);
            done("", now);
          }};
}

Plan Operations::plan_for_unclaimed(const Operation& operation) {
  std::vector<Unclaimed> matches = scanner_.unclaimed_named(operation.target);
  std::erase_if(matches, [&](const Unclaimed& match) {
    return !operation.resource.empty() && match.resource != operation.resource;
  });
  if (matches.empty()) return {{"no transaction or prepared branch has that name"}};
  if (matches.size() > 1) {
    return {
        {fmt::format("both \"{}\" and \"{}\" list a branch of that name; pick one with --resource",
                     matches[0].resource, matches[1].resource)}};
  }
  const std::optional<Resolution> wish = resolution_of(operation.action);
  if (!wish) return {{"tmd keeps no record of it; commit or abort it"}};
  Site& site = sites_.at(matches[0].resource);
  if (!site.admitted()) return {{site.trouble()}};

  return {
      {.consequence = fmt::format("This one branch on \"{}\" is made to {}. tmd leaves it alone "
                                  "because {}, and cannot tell what its other branches did.",
                                  matches[0].resource, xa::to_string(*wish), matches[0].reason),
       .needs_force = true},
      [this, &site, operation, wish](const Done& done, Time) {
        site.finish_by_name(operation.target, *wish,
                            [this, operation, done](const std::string& failure, Time now) {
                              if (failure.empty()) note(operation, "done", now);
                              done(failure, now);
                            });
      }};
}

Plan Operations::plan_for_resource(const Operation& operation) {
  const auto entry = sites_.find(operation.target);
  if (entry == sites_.end()) return {{"there is no such resource"}};
  Site& site = entry->second;

  if (operation.action == Action::AcceptDatabase) {
    if (!site.mistaken()) return {{"tmd does not take it for a different database"}};
    if (const std::optional<TxId> waiting = coordinator_.awaiting_evidence_from(operation.target)) {
      return {{fmt::format(
          "only the old database could tell the outcome of {}; resolve and forget that first",
          waiting->str())}};
    }
    return {{.consequence = "tmd takes the database that the URL now leads to for this resource. A "
                            "pending commit that it lacks is reported as damage."},
            [this, &site](const Done& done, Time now) {
              provenance_.pardon(site.info().name);
              site.hurry(now);
              done("", now);
            }};
  }
  const bool drain = operation.action == Action::Drain;
  return {{.consequence = drain ? "No new transaction may enlist it, also after a restart of tmd."
                                : "Transactions may enlist it again."},
          [this, &site, drain](const Done& done, Time now) {
            site.set_draining(drain, now);
            ++epoch_;
            log_.amend().draining[site.info().name] = drain;

            // Clients hear of it only with the answer, and what begins until then may still enlist.
            log_.when_durable([&site](Time at) {
              if (site.draining_since()) site.set_draining(true, at);
            });
            done("", now);
          }};
}

// Raising the horizon is what keeps this log from presuming abort for anything that it may have
// lost.
Plan Operations::plan_for_log() {
  if (provenance_.distrust().empty()) return {{"tmd has no doubts about its log"}};
  xa::Ruling ruling{.consequence =
                        "tmd serves again with this log, and finishes what the log has decided. "
                        "Every other branch that is prepared now, and every unfinished saga, is "
                        "left to an operator."};
  if (const std::string& why = provenance_.distrust();
      why.starts_with(xa::kArriving) || why.starts_with(xa::kDeparted)) {
    ruling.consequence +=
        " The whole log is elsewhere, and is given up; \"tmctl migrate\" would keep it.";
    ruling.needs_force = true;
  }
  return {ruling, [this](const Done& done, Time now) {
            log_.amend().horizon = now;
            coordinator_.doubt_inherited(now);
            log_.when_durable([this, done](Time at) {
              std::vector<std::string> resources;
              for (auto& [name, site] : sites_) {
                resources.push_back(name);
                site.hurry(at);
              }
              provenance_.trust_again(resources);
              done("", at);
            });
          }};
}

Plan Operations::plan_handover(const Operation& operation) {
  if (!operation.obstacle.empty()) return {{operation.obstacle}};
  return {{.consequence = fmt::format("\"{}\" lets the open transactions end, and then a standby "
                                      "takes over. New transactions wait meanwhile.",
                                      operation.target)},
          [](const Done& done, Time now) { done("", now); }};
}

void Operations::note(const Operation& operation, std::string result, Time now) {
  log_.audit(
      {.time = now,
       .actor = operation.actor,
       .action = operation.planner ? operation.verb : std::string(to_string(operation.action)),
       .subject = operation.action == Action::AcceptLog ? "the log" : operation.target,
       .reason = operation.reason,
       .result = std::move(result)});
}

}  // namespace tmd::recovery
