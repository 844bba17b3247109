#include "journal/move.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "xa/move_marks.hpp"

namespace tmd::journal {
namespace {

using xa::kArriving;
using xa::kDeparted;

constexpr std::size_t kDecisionsPerStep = 1000;

// Empty if the distrust is of another kind.
std::string tag_after(std::string_view kind, const xa::LogState& state) {
  return state.distrust.starts_with(kind) ? state.distrust.substr(kind.size()) : "";
}

bool is_unused(const xa::LogState& state) {
  const auto idle = [](const xa::Incarnation& run) { return run.position == 0; };
  return state.databases.empty() && state.unfinished.empty() && state.sagas.empty() &&
         state.audit_length == 0 && std::ranges::all_of(state.lineage, idle);
}

AuditPages audit_pages_of(xa::Log& log) {
  return [&log](std::uint64_t after) { return log.audit_page(after, kAuditPageSize); };
}

void check_movable(const Home& from, const xa::LogState& source, const Home& to,
                   const xa::LogState& target) {
  if (source.distrust.starts_with(kDeparted) && target.id == source.id && target.distrust.empty()) {
    throw xa::Problem(fmt::format("the log is in {} already", to.name));
  }
  if (!source.distrust.empty()) {
    throw xa::Problem(fmt::format("the log in {} cannot be moved", from.name),
                      fmt::format("It is not trusted: {}.", source.distrust));
  }
  if (is_unused(source)) throw xa::Problem(fmt::format("there is no log in {}", from.name));
  if (!is_vacant(target) && !target.distrust.starts_with(kArriving)) {
    throw xa::Problem(fmt::format("there is already a log in {}", to.name),
                      fmt::format("It is log {}, with {} unfinished decisions.",
                                  xa::log_name(target.id), target.unfinished.size()),
                      "Choose another etcd_prefix or data_dir. A move never replaces a log.");
  }
  verify_audit(audit_pages_of(from.log));  // or the copy would get a new chain that hides the fault
}

void copy_sagas(xa::Log& from, const xa::LogState& source, xa::Log& to) {
  to.write({.sagas = {.records = source.sagas, .notes = source.saga_notes}});
  for (xa::SagaMark after;;) {
    const xa::LogBatch step{.sagas = {from.finished_sagas(after, xa::kNever, kDecisionsPerStep)}};
    if (step.sagas.records.empty()) return;
    to.write(step);
    after = {step.sagas.records.back().finished.value(), step.sagas.records.back().name};
  }
}

void copy_contents(MovableLog& from, const xa::LogState& source, xa::Log& to) {
  to.write({.decisions = source.unfinished,
            .databases = source.databases,
            .horizon = source.horizon,
            .draining = source.draining});
  for (std::string after;;) {
    const xa::LogBatch step{.decisions = from.finished_after(after, kDecisionsPerStep)};
    if (step.decisions.empty()) break;
    to.write(step);
    after = step.decisions.back().id.str();
  }
  copy_sagas(from, source, to);

  xa::LogBatch step;
  const AuditHead head = walk_audit(audit_pages_of(from), [&](const xa::AuditPage::Link& link) {
    step.audit.push_back(link.entry);
    if (step.audit.size() == kAuditPageSize) to.write(std::exchange(step, {}));
  });
  to.write(step);
  if (verify_audit(audit_pages_of(to)) != head) {
    throw xa::Problem("the copy of the audit trail differs from the original");
  }
}

}  // namespace

BackupSummary move_log(const Home& from, const Home& to, const Restorer& mover, xa::Time now) {
  const auto entry_after = [&](xa::Log& log, const char* result) {
    return xa::AuditEntry{.sequence = log.audit_page(0, 0).length + 1,
                          .time = now,
                          .actor = mover.actor,
                          .action = "migrate",
                          .subject = "the log",
                          .reason = mover.reason,
                          .result = fmt::format("{}: from {} to {}", result, from.name, to.name)};
  };
  const xa::LogState source = from.log.start();
  const xa::LogState target = to.log.start();
  const std::string departure = tag_after(kDeparted, source);
  if (departure.empty() || departure != tag_after(kArriving, target)) {
    check_movable(from, source, to, target);
    const std::string tag = fmt::format(" (move {:x})", source.lineage.back().token);
    from.log.write({.audit = {entry_after(from.log, "accepted")}});
    to.log.reset(source.id, source.lineage, std::string(kArriving) + tag);
    copy_contents(from.log, source, to.log);
    from.log.write({.distrust = std::string(kDeparted) + tag});
  }
  to.log.write({.distrust = "", .audit = {entry_after(to.log, "done")}});

  const xa::AuditPage end = to.log.audit_page(0, 0);
  return {source.id, source.unfinished.size(), {end.length, end.head}};
}

bool is_vacant(const xa::LogState& state) {
  return state.distrust.starts_with(kDeparted) || (state.distrust.empty() && is_unused(state));
}

}  // namespace tmd::journal
