#include "recovery/restore_points.hpp"

#include <fmt/format.h>

#include <utility>

namespace tmd::recovery {

void RestorePoints::create(Request request, Answer answer, Time now) {
  if (request.resources.empty()) {
    for (const auto& [name, site] : sites_) request.resources.insert(name);
  }
  if (const std::string refusal = objection_to(request); !refusal.empty()) return answer({refusal});
  note(request, "accepted: commits pause while each database's position is taken", now);
  attempt_ = {std::move(request), std::move(answer)};
  log_.flush([this](const std::string& failure, Time at) {
    if (!failure.empty()) return conclude("the audit trail cannot be written: " + failure, at);
    const auto entered = [this](const std::string& refusal, Time then) {
      refusal.empty() ? mark_all(then) : conclude(refusal, then);
    };
    gate_.enter(Gate::kDaemon, entered, at);
  });
}

std::string RestorePoints::objection_to(const Request& request) const {
  if (attempt_) return "another restore point is being made";
  if (!xa::is_resource_name(request.name)) {
    return fmt::format("its name must be 1 to {} ASCII letters, digits, underscores and hyphens",
                       xa::kMaxResourceName);
  }
  for (const std::string& name : request.resources) {
    const auto site = sites_.find(name);
    if (site == sites_.end()) return fmt::format("there is no resource \"{}\"", name);
    if (site->second.info().dialect == Dialect::XOpen) {
      return fmt::format("\"{}\" is an X/Open resource, which has none; name the others", name);
    }
    if (!site->second.admitted()) return fmt::format("\"{}\" is not ready", name);
  }
  return {};
}

void RestorePoints::mark_all(Time now) {
  const Request request = attempt_->request;
  attempt_->awaited = request.resources.size();
  for (const std::string& resource : request.resources) {
    Site& site = sites_.at(resource);
    if (!site.admitted()) {
      marked(resource, {.refusal = site.trouble()}, now);
      continue;
    }
    site.visit(
        [this, resource, name = request.name](xa::Resource& database) -> Continuation {
          return
              [this, resource, mark = database.mark(name)](Time at) { marked(resource, mark, at); };
        },
        [this, resource](const Mishap& mishap, Time at) {
          marked(resource, {.refusal = mishap.cause}, at);
        });
  }
}

void RestorePoints::marked(const std::string& resource, const xa::Mark& mark, Time now) {
  Result& result = attempt_->result;
  result.positions[resource] = mark.position;
  if (!mark.refusal.empty()) result.refusal = fmt::format("on \"{}\", {}", resource, mark.refusal);
  if (--attempt_->awaited > 0) return;
  gate_.leave(
      Gate::kDaemon,
      [this, earlier = result.refusal](const std::string& refusal, Time at) {
        conclude(earlier.empty() ? refusal : earlier, at);
      },
      now);
}

void RestorePoints::conclude(const std::string& refusal, Time now) {
  Attempt attempt = *std::exchange(attempt_, std::nullopt);
  if (!refusal.empty()) {
    note(attempt.request, "failed: " + refusal, now);
    return attempt.answer({refusal});
  }
  std::string positions;
  for (const auto& [resource, position] : attempt.result.positions) {
    positions += fmt::format("{}{}: {}", positions.empty() ? "" : "; ", resource, position);
  }
  note(attempt.request, "done: " + positions, now);
  log_.when_durable([attempt](Time) { attempt.answer(attempt.result); });
}

void RestorePoints::note(const Request& request, std::string result, Time now) {
  log_.audit({.time = now,
              .actor = request.actor,
              .action = "restore-point",
              .subject = request.name,
              .reason = request.reason,
              .result = std::move(result)});
}

}  // namespace tmd::recovery
