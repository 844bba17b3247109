#include "recovery/engine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>
#include <utility>

#include "xa/token.hpp"

namespace tmd::recovery {
namespace {

constexpr Duration kUpkeepInterval{1000};

}  // namespace

Engine::Engine(Runtime& runtime, const Settings& settings, xa::LogState state, Time now)
    : runtime_(runtime),
      retention_(settings.retention),
      coordinator_(*this, state.id, state.lineage.back().number, now, settings.resources,
                   settings.overlap),
      log_(runtime, coordinator_, state.audit_length),
      provenance_(log_, state),
      search_(sites_),
      scanner_(runtime, coordinator_, log_, provenance_, sites_, search_),
      inquiries_(coordinator_, scanner_, log_, provenance_, search_),
      operations_(coordinator_, log_, provenance_, sites_, scanner_),
      deadlocks_(runtime, coordinator_, log_, sites_, settings.break_deadlocks),
      gate_(coordinator_, log_, *this, settings.gate_limit),
      restore_points_(gate_, log_, sites_),
      upkeep_at_(now + kUpkeepInterval) {
  assert(now > state.horizon);
  const Site::Surroundings around{runtime, coordinator_, provenance_, *this,
                                  settings.scan_interval};
  for (const xa::ResourceInfo& info : settings.resources) {
    Site& site = sites_.try_emplace(info.name, around, info).first->second;
    site.set_draining(state.draining[info.name], now);
  }
  for (xa::Decision& decision : state.unfinished) coordinator_.adopt(std::move(decision), {}, now);
}

xa::Welcome Engine::open_session(std::string client, Time now) {
  xa::Welcome welcome = coordinator_.open_session(std::move(client), now);
  welcome.epoch = operations_.epoch();
  return welcome;
}

xa::Welcome Engine::reopen_session(xa::SessionId session, std::uint32_t sequence,
                                   std::string client, Time now) {
  xa::Welcome welcome = coordinator_.reopen_session(session, sequence, std::move(client), now);
  welcome.epoch = operations_.epoch();
  return welcome;
}

void Engine::handle(xa::SessionId session, const xa::Begin& begin, Time now) {
  coordinator_.begin(session, begin, now);
}

void Engine::handle(xa::SessionId session, const xa::Check& check, Time now) {
  const auto site = sites_.find(check.resource);
  if (site == sites_.end()) {
    throw xa::ProtocolError(fmt::format("there is no resource \"{}\"", check.resource));
  }
  std::optional<BranchId> branch;
  if (check.branch) branch = {coordinator_.require_current(session), *check.branch, check.resource};
  site->second.check(
      std::move(branch), check.account,
      [this, session](const std::string& refusal) {
        runtime_.reply(session, xa::Checked{refusal});
      },
      now);
}

void Engine::handle(xa::SessionId session, const xa::Enlisted& enlisted, Time now) {
  coordinator_.enlisted(session, enlisted, now);
}

void Engine::handle(xa::SessionId session, const xa::Intent& /*intent*/, Time now) {
  coordinator_.intent(session, now);
}

void Engine::handle(xa::SessionId session, const xa::Commit& commit, Time now) {
  if (!gate_.closed()) return coordinator_.commit(session, commit, now);
  gate_.hold([this, session, commit, id = coordinator_.require_current(session)](Time at) {
    try {
      if (coordinator_.current(session) == id) coordinator_.commit(session, commit, at);
    } catch (const xa::ProtocolError& error) {
      runtime_.reply(session, xa::Failure{error.what()});
    }
  });
}

void Engine::handle(xa::SessionId session, const xa::Abort& abort, Time now) {
  coordinator_.abort(session, abort, now);
}

void Engine::handle(xa::SessionId session, const xa::RollingBack& /*notice*/, Time now) {
  coordinator_.rolling_back(session, now);
}

void Engine::handle(xa::SessionId session, const xa::Release& release, Time now) {
  coordinator_.release(session, release, now);
  gate_.forget(session);
}

void Engine::handle(xa::SessionId session, const xa::Inquire& inquire, Time /*now*/) {
  inquiries_.ask(std::string(xa::without_secret(inquire.id)), [this, session](xa::Report report) {
    runtime_.reply(session, explained(std::move(report)));
  });
}

void Engine::handle(xa::SessionId session, const xa::Share& share, Time /*now*/) {
  coordinator_.share(session, share);
  runtime_.reply(session, xa::Noted{});
}

void Engine::handle(xa::SessionId session, const xa::Join& join, Time now) {
  runtime_.reply(session, coordinator_.join(session, join, now));
}

void Engine::handle(xa::SessionId session, const xa::Vote& vote, Time now) {
  coordinator_.vote(session, vote, now);
}

void Engine::handle(xa::SessionId session, const xa::Seal& seal, Time now) {
  coordinator_.seal(session, seal, now);
}

void Engine::handle(xa::SessionId session, const xa::Await& /*await*/, Time now) {
  if (const std::optional<TxId> over = coordinator_.await(session, now)) {
    handle(session, xa::Inquire{over->str()}, now);
  }
}

void Engine::handle(xa::SessionId session, const xa::Why& /*why*/, Time /*now*/) {
  runtime_.reply(session, *coordinator_.report(coordinator_.require_current(session)));
}

void Engine::handle(xa::SessionId session, const xa::CloseGate& /*close*/, Time now) {
  coordinator_.require_current(session);
  gate_.enter(session, answer_from_gate(session), now);
}

void Engine::handle(xa::SessionId session, const xa::OpenGate& /*open*/, Time now) {
  gate_.leave(session, answer_from_gate(session), now);
}

Gate::Answer Engine::answer_from_gate(xa::SessionId session) {
  return [this, session](const std::string& refusal, Time) {
    runtime_.reply(session, xa::Checked{refusal, true});
  };
}

void Engine::close_session(xa::SessionId session, Time now) {
  coordinator_.close_session(session, now);
  gate_.forget(session);
}

void Engine::hurry(Time now) {
  for (auto& [name, site] : sites_) site.hurry(now);
}

// Those that make work come before those that start it.
void Engine::poll(Time now) {
  coordinator_.wake(now);
  gate_.poll(now);
  deadlocks_.poll(now);
  search_.poll(now);
  if (now >= upkeep_at_) {
    upkeep_at_ = now + kUpkeepInterval;
    // The leader of a copy of a shared log first waits out a lease, and then finds itself behind.
    if (provenance_.shared()) log_.advance();
    forget_old(now);
  }
  log_.poll(now);
  for (auto& [name, site] : sites_) site.poll(now);
}

Time Engine::alarm() const {
  Time alarm = std::min({coordinator_.alarm(), gate_.alarm(), deadlocks_.alarm(), search_.alarm(),
                         upkeep_at_, log_.alarm()});
  for (const auto& [name, site] : sites_) alarm = std::min(alarm, site.alarm());
  return alarm;
}

bool Engine::at_rest() const {
  return (log_.idle() || !coordinator_.court().log_failure.empty()) &&
         std::ranges::all_of(sites_, [](const auto& entry) { return entry.second.at_rest(); });
}

std::vector<xa::Report> Engine::noteworthy() const {
  std::vector<xa::Report> reports = coordinator_.noteworthy();
  for (xa::Report& report : reports) report = explained(std::move(report));
  return reports;
}

void Engine::answer(xa::SessionId session, const xa::Response& response) {
  runtime_.reply(session, response);
}

void Engine::record(const xa::Decision& decision, xa::Haste haste) {
  log_.amend(haste).decisions.push_back(decision);
}

Site* Engine::site_of(const BranchId& branch) {
  const auto site = sites_.find(branch.resource);
  return site == sites_.end() ? nullptr : &site->second;
}

// A branch on a resource that has left the config stays pending until the resource is back.
void Engine::settle(const xa::Order& order) {
  if (order.resolution == xa::Resolution::Commit) gate_.note_commit();
  if (Site* site = site_of(order.branch)) site->settle(order);
}

void Engine::watch(const BranchId& branch) {
  if (Site* site = site_of(branch)) site->watch(branch);
}

void Engine::prune_witness(const BranchId& branch) {
  if (Site* site = site_of(branch); site && site->info().has_tables()) site->prune(branch);
}

void Engine::damaged(const xa::Decision& decision, const xa::Branch& branch, Time now) {
  const std::string context = fmt::format("the decision is {}", to_string(decision.resolution));
  say(Severity::Error, fmt::format("mixed outcome of {}: {}, but on \"{}\" {}", decision.id.str(),
                                   context, branch.resource, branch.note));
  log_.audit({.time = now,
              .actor = xa::kDaemonActor,
              .action = "damage",
              .subject = decision.id_of(branch).str(),
              .reason = context,
              .result = "found: " + branch.note});
}

void Engine::say(Severity severity, const std::string& text) { runtime_.say(severity, text); }

void Engine::scanned(const std::string& resource, std::vector<xa::PreparedBranch> prepared,
                     Time now) {
  if (!provenance_.distrust().empty()) {
    for (const auto& [name, site] : sites_) coordinator_.object(name, provenance_.distrust());
  }
  scanner_.scanned(resource, std::move(prepared), now);
}

// It is served all the same, or no failover would be automatic.
void Engine::rewound(const std::string& resource, const std::string& loss, Time now) {
  constexpr const char* kCause = "it was restored, or failed over to a replica that lagged";
  say(Severity::Error,
      fmt::format("\"{}\" may have lost commits that the other databases keep: {}; {}", resource,
                  kCause, loss));
  log_.audit({.time = now,
              .actor = xa::kDaemonActor,
              .action = "damage",
              .subject = resource,
              .reason = kCause,
              .result = "found: " + loss});
}

void Engine::resolved(const BranchId& branch, xa::Finding finding, Time now) {
  if (finding == xa::Finding::Prepared) return;
  const std::string reason = coordinator_.report(branch.tx).value_or(xa::Report{}).reason;
  log_.audit({.time = now,
              .actor = xa::kDaemonActor,
              .action = "resolve",
              .subject = branch.str(),
              .reason = reason.empty() ? "its client did not finish it" : reason,
              .result = finding == xa::Finding::Committed    ? "done: committed"
                        : finding == xa::Finding::RolledBack ? "done: rolled back"
                                                             : "done: its connection was ended"});
}

// Any damage was recorded just before, and the log keeps its order.
void Engine::heuristic(const BranchId& branch, const std::string& reply, Time now) {
  log_.audit({.time = now,
              .actor = xa::kDaemonActor,
              .action = "heuristic",
              .subject = branch.str(),
              .reason = "its resource manager did not wait for the decision",
              .result = "found: " + reply});
  log_.when_durable([this, branch](Time) {
    runtime_.on_resource(branch.resource, [branch](xa::Resource& resource) -> Continuation {
      resource.self_reporting()->forget(branch);
      return [](Time) {};
    });
  });
}

bool Engine::needs_witnesses(const TxId& id) const {
  return coordinator_.knows(id) || scanner_.knows(id) || provenance_.is_successors(id);
}

// A decision outlives a complete scan of every database, so that a branch that came back is seen
// while the log still knows its outcome.
void Engine::forget_old(Time now) {
  Time cutoff = now - retention_;
  for (const auto& [name, site] : sites_) {
    if (!site.last_scan()) return;
    cutoff = std::min(cutoff, *site.last_scan());
  }
  if (!provenance_.distrust().empty()) return;
  cutoff = coordinator_.yield_evidence(cutoff);
  log_.prune(cutoff);
  for (auto& [name, site] : sites_) site.sweep(cutoff);
}

std::string Engine::loose_end() const {
  if (!provenance_.distrust().empty()) return provenance_.distrust();
  for (const auto& [name, site] : sites_) {
    if (site.has_doubts()) return fmt::format("tmd has yet to verify commits on \"{}\"", name);
  }
  const std::optional<TxId> id = scanner_.any_case();
  return id ? id->str() + " has a prepared branch, and tmd does not know its outcome" : "";
}

xa::Report Engine::explained(xa::Report report) const {
  for (xa::Branch& branch : report.branches) {
    if (!branch.taken_over()) continue;
    const auto site = sites_.find(branch.resource);
    if (site == sites_.end()) {
      branch.note = "its resource is not in tmd's config";
    } else if (!site->second.admitted()) {
      branch.note = site->second.trouble();
    }
  }
  return report;
}

}  // namespace tmd::recovery
