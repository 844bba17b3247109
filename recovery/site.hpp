// recovery/site.hpp: schedules the daemon's work on one database, one job at a time.
//
// Each database has a site and a connection of its own, so one that hangs delays no other. The
// kinds of work take turns, so a long backlog delays no client's check.
//
// Invariant: after any failure the connection is closed, and nothing but a survey runs until one
// admits the database again.
//
// Invariant: a witness goes only after the database is stamped with a log position that makes it
// needless. An older copy of the log would else take the missing witness for a rollback.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "recovery/backlog.hpp"
#include "recovery/provenance.hpp"

namespace tmd::recovery {

inline constexpr std::size_t kBatchSize = 256;

enum class Health { Connecting, Ready, Unreachable, Refused };

// What a site tells and asks the rest of recovery.
class SiteListener {
 public:
  virtual ~SiteListener() = default;
  virtual void scanned(const std::string& resource, std::vector<xa::PreparedBranch> prepared,
                       Time now) = 0;
  virtual void rewound(const std::string& resource, const std::string& loss, Time now) = 0;
  virtual void resolved(const BranchId& branch, xa::Finding finding, Time now) = 0;
  virtual void heuristic(const BranchId& branch, const std::string& reply, Time now) = 0;
  virtual bool needs_witnesses(const TxId& id) const = 0;
};

struct Sighting {
  std::vector<BranchId> witnesses;
  bool held = false;  // a connection is still in one of those branches
};

// A search for the witnesses of some transactions. It waits for a database that is down.
struct WitnessQuery {
  std::vector<TxId> transactions;
  std::function<void(const std::string& resource, const Sighting&, Time)> answered;
  bool abandoned = false;
};

struct Mishap {
  std::string cause;
  bool begun = false;  // the job may have had its effect
};

class Site {
 public:
  struct Surroundings {
    Runtime& runtime;
    xa::Coordinator& coordinator;
    Provenance& provenance;
    SiteListener& listener;
    Duration scan_interval;
  };

  // Gets the refusal, or an empty one.
  using Verdict = std::function<void(const std::string&)>;

  Site(Surroundings surroundings, xa::ResourceInfo info)
      : around_(surroundings), info_(std::move(info)) {}
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;

  void check(std::optional<BranchId> branch, std::string account, Verdict verdict, Time now);
  void settle(const xa::Order& order) { backlog_.add(order); }
  void watch(const BranchId& branch);
  void search(std::shared_ptr<WitnessQuery> query) { queries_.push_back(std::move(query)); }
  void prune(const BranchId& branch) { unstamped_.push_back(branch); }

  // Prunes the witnesses that began before `cutoff` and that nothing needs.
  void sweep(Time cutoff);

  // Any other job, for a site that is admitted. It is not tried again.
  using Failed = std::function<void(const Mishap&, Time)>;
  void visit(Job<xa::Resource> job, Failed failed);

  // For operators. `done` gets why the branch could not be finished, or nothing.
  using Finished = std::function<void(const std::string& failure, Time)>;
  void finish_by_name(const std::string& name, xa::Resolution resolution, const Finished& done);
  void set_draining(bool draining, Time now);
  void hurry(Time now);

  void poll(Time now);
  Time alarm() const;

  const xa::ResourceInfo& info() const { return info_; }
  Health health() const { return health_; }
  const std::string& trouble() const { return trouble_; }
  bool admitted() const { return admitted_ && around_.provenance.distrust().empty(); }
  bool has_doubts() const { return backlog_.has_doubts(); }
  bool has_rival() const { return standing_ == Survey::Standing::Rival; }
  bool mistaken() const { return standing_ == Survey::Standing::Mistaken; }
  std::optional<Time> draining_since() const { return draining_since_; }
  bool at_rest() const {
    return !admitted() || (backlog_.size() == 0 && prunable_.empty() && unstamped_.empty());
  }

  // When the last complete scan began.
  std::optional<Time> last_scan() const { return last_scan_; }

 private:
  enum class Chore { Survey, Check, Settle, Watch, Search, Errand, Prune, Sweep };
  static constexpr int kChores = 8;

  struct PendingCheck {
    std::optional<BranchId> branch;
    std::string account;
    Verdict verdict;
    Time asked;
  };

  struct Errand {
    Job<xa::Resource> job;
    Failed failed;
  };

  struct Sweep {
    std::string after;
    std::string before;
  };

  Time due(Chore chore) const;
  void start(Chore chore, Time now);
  void start_survey(Time now);
  void start_check();
  void start_settlement(Time now);
  void start_watch();
  void start_search();
  void start_errand();
  void start_pruning();
  void start_sweep();

  template <class Work, class Done, class Otherwise>
  void run(Work work, Done done, Otherwise failed);

  void surveyed(Survey survey, Time started, Time now);
  void stamped(std::size_t witnesses);
  void progressed(const BranchId& branch, const Progress& progress, Time now);
  void shut_out(Time now);
  void turn_away_checks(Time now);
  void set_health(Health health, std::string trouble);

  Surroundings around_;
  xa::ResourceInfo info_;
  Health health_ = Health::Connecting;
  std::string trouble_;
  bool admitted_ = false;
  Survey::Standing standing_ = Survey::Standing::Refused;  // by the last survey
  std::optional<Time> draining_since_;
  bool busy_ = false;
  int failures_ = 0;
  int turn_ = 0;
  Time survey_at_;
  std::optional<Time> last_scan_;

  std::deque<PendingCheck> checks_;
  Backlog backlog_;
  std::set<BranchId> watched_;
  std::deque<std::shared_ptr<WitnessQuery>> queries_;
  std::deque<Errand> errands_;
  std::deque<BranchId> unstamped_;  // prunable after the next survey
  std::deque<BranchId> prunable_;
  std::optional<Sweep> sweep_;
};

using Sites = std::map<std::string, Site>;

}  // namespace tmd::recovery
