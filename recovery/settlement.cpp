#include "recovery/settlement.hpp"

#include <set>

#include "recovery/self_reported.hpp"

namespace tmd::recovery {
namespace {

using xa::BranchId;
using xa::Finding;
using xa::Resolution;

// Each step looks at the tasks that no earlier step has dealt with.
class Settlement {
 public:
  Settlement(xa::Resource& database, std::span<const Task> tasks) : database_(database) {
    for (const Task& task : tasks) items_.push_back({task});
  }

  std::vector<Progress> run() {
    accept_witnessed_commits();
    read_owners_and_list();
    finish_listed();
    verify();
    std::vector<Progress> results;
    results.reserve(items_.size());
    for (Item& item : items_) {
      results.push_back(std::move(item.progress));
      results.back().intervened = item.intervened;
    }
    return results;
  }

 private:
  struct Item {
    const Task& task;
    Progress progress;
    bool listed = false;
    bool intervened = false;

    bool open() const { return !progress.finding && progress.hindrance == Hindrance::None; }
  };

  template <class Wanted>
  std::vector<BranchId> open_branches(Wanted wanted) const {
    std::vector<BranchId> branches;
    for (const Item& item : items_) {
      if (item.open() && wanted(item.task)) branches.push_back(item.task.branch);
    }
    return branches;
  }

  std::vector<BranchId> open_branches() const {
    return open_branches([](const Task&) { return true; });
  }

  // The common case by far: the client committed it.
  void accept_witnessed_commits() {
    const std::vector<BranchId> branches = open_branches(
        [](const Task& task) { return task.witnessed && task.resolution == Resolution::Commit; });
    if (branches.empty()) return;
    const std::set<BranchId> visible = database_.witnessed(branches);
    for (Item& item : items_) {
      if (visible.contains(item.task.branch)) item.progress.finding = Finding::Committed;
    }
  }

  // An owner is left in peace if its branch is prepared and that is all there is to know.
  void read_owners_and_list() {
    const std::vector<BranchId> branches = open_branches();
    if (branches.empty()) return;
    const std::set<BranchId> held = database_.held(branches);
    std::set<BranchId> listed;
    for (xa::PreparedBranch& branch : database_.prepared()) {
      if (branch.id) listed.insert(std::move(*branch.id));
    }
    for (Item& item : items_) {
      if (!item.open()) continue;
      item.listed = listed.contains(item.task.branch);
      if (item.listed && !item.task.resolution) {
        item.progress.finding = Finding::Prepared;
      } else if (held.contains(item.task.branch)) {
        evict_owner(item);
      }
    }
  }

  void evict_owner(Item& item) {
    const std::string refusal = item.task.may_evict ? database_.evict(item.task.branch) : "";
    item.intervened = item.task.may_evict && refusal.empty();
    item.progress =
        refusal.empty()
            ? Progress{{}, Hindrance::Held, "a connection still holds it"}
            : Progress{{}, Hindrance::Refused, "could not end its connection: " + refusal};
  }

  void finish_listed() {
    for (Item& item : items_) {
      if (!item.open() || !item.listed) continue;
      const xa::Teardown teardown = database_.teardown(item.task.branch);
      const bool unknown = teardown == xa::Teardown::Unknown;
      if (teardown == xa::Teardown::Underway || (unknown && !item.task.teardown_outwaited)) {
        item.progress = {{},
                         unknown ? Hindrance::Unproven : Hindrance::Teardown,
                         "the server is still closing a connection"};
        continue;
      }
      item.progress.trouble = database_.finish(item.task.branch, *item.task.resolution);
      item.intervened = item.progress.trouble.empty();
    }
  }

  void verify() {
    const std::vector<BranchId> branches = open_branches([](const Task& t) { return t.witnessed; });
    const std::vector<xa::Witness> witnesses =
        branches.empty() ? std::vector<xa::Witness>{} : database_.probe(branches);
    auto witness = witnesses.begin();
    for (Item& item : items_) {
      if (!item.open()) continue;
      if (item.task.witnessed) {
        judge_by_witness(item, *witness++);
      } else {
        judge_by_reply(item);
      }
    }
  }

  static void judge_by_witness(Item& item, xa::Witness witness) {
    if (witness != xa::Witness::Locked) {
      item.progress = {witness == xa::Witness::Present ? Finding::Committed : Finding::RolledBack};
    } else if (item.progress.trouble.empty()) {
      item.progress = {{}, Hindrance::Orphaned, "it is not listed, but its witness is locked"};
    } else {
      item.progress.hindrance = Hindrance::Refused;
    }
  }

  static void judge_by_reply(Item& item) {
    if (!item.listed) {
      item.progress.finding = Finding::Vanished;
    } else if (item.progress.trouble.empty()) {
      const bool commit = item.task.resolution == Resolution::Commit;
      item.progress.finding = commit ? Finding::Committed : Finding::RolledBack;
    } else {
      item.progress.hindrance = Hindrance::Refused;
    }
  }

  xa::Resource& database_;
  std::vector<Item> items_;
};

}  // namespace

std::vector<Progress> settle(xa::Resource& database, std::span<const Task> tasks) {
  if (database.self_reporting()) return settle_by_report(database, tasks);
  return Settlement(database, tasks).run();
}

}  // namespace tmd::recovery
