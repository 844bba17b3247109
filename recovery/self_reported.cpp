#include "recovery/self_reported.hpp"

#include <set>

namespace tmd::recovery {
namespace {

Progress by_report(xa::SelfReporting& resource, const Task& task, bool listed) {
  if (!task.resolution) return {listed ? xa::Finding::Prepared : xa::Finding::Vanished};
  const xa::Ending ending = resource.end(task.branch, *task.resolution, listed);
  if (!ending.finding) return {{}, Hindrance::Refused, ending.reply};
  return {.finding = ending.finding,
          .intervened = !ending.heuristic && ending.finding != xa::Finding::Vanished,
          .heuristic = ending.heuristic ? ending.reply : ""};
}

}  // namespace

std::vector<Progress> settle_by_report(xa::Resource& resource, std::span<const Task> tasks) {
  std::set<xa::BranchId> listed;
  for (xa::PreparedBranch& branch : resource.prepared()) {
    if (branch.id) listed.insert(std::move(*branch.id));
  }
  std::vector<Progress> results;
  try {
    for (const Task& task : tasks) {
      results.push_back(by_report(*resource.self_reporting(), task, listed.contains(task.branch)));
    }
  } catch (const xa::ResourceError& error) {
    resource.close();
    results.push_back({{}, Hindrance::Refused, error.what()});

    // These come round sooner, so a branch that the switch dies of holds up no other for good.
    results.resize(tasks.size(), {{}, Hindrance::Held, error.what()});
  }
  return results;
}

}  // namespace tmd::recovery
