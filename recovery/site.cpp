#include "recovery/site.hpp"

#include <fmt/format.h>

#include <utility>

#include "xa/intervention.hpp"

namespace tmd::recovery {
namespace {

constexpr Time kAtOnce{};
constexpr Duration kFirstReconnect{5};
constexpr Duration kLongestReconnect{500};

// A check outlasts a brief failure, such as a connection that a restart has left stale.
constexpr Duration kCheckPatience{200};
constexpr Duration kRetryForCheck{40};

constexpr std::size_t kMaxSwept = 50'000;  // witnesses that a sweep may have waiting

constexpr const char* kNeedsRestart =
    "it holds locks, but the server no longer lists it and no connection has it; it will be "
    "finished after a restart of the database server";

}  // namespace

void Site::check(std::optional<BranchId> branch, std::string account, Verdict verdict, Time now) {
  if (draining_since_) return verdict(fmt::format("\"{}\" is drained for maintenance", info_.name));
  checks_.push_back({std::move(branch), std::move(account), std::move(verdict), now});
  if (!admitted()) survey_at_ = std::min(survey_at_, now + kRetryForCheck);
}

void Site::watch(const BranchId& branch) {
  if (info_.dialect == Dialect::PostgreSQL && admitted()) watched_.insert(branch);
}

void Site::sweep(Time cutoff) {
  if (sweep_ || !info_.has_tables()) return;
  const xa::LogId log = around_.provenance.log();
  sweep_ = {xa::id_boundary(log, Time{}), xa::id_boundary(log, cutoff)};
}

void Site::visit(Job<xa::Resource> job, Failed failed) {
  errands_.push_back({std::move(job), std::move(failed)});
}

// The scan that follows takes the branch off the list.
void Site::finish_by_name(const std::string& name, xa::Resolution resolution,
                          const Finished& done) {
  visit(
      [=, this](xa::Resource& database) -> Continuation {
        return [this, done, failure = database.finish_by_name(name, resolution)](Time now) {
          hurry(now);
          done(failure, now);
        };
      },
      [done](const Mishap& mishap, Time now) {
        done((mishap.begun ? xa::kMayHaveHappened : "") + mishap.cause, now);
      });
}

void Site::set_draining(bool draining, Time now) {
  draining_since_ = draining ? std::optional(now) : std::nullopt;
}

void Site::hurry(Time now) {
  survey_at_ = std::min(survey_at_, now);
  backlog_.hurry(now);
}

void Site::poll(Time now) {
  for (int tried = 0; tried < kChores && !busy_; ++tried) {
    turn_ = (turn_ + 1) % kChores;
    if (due(Chore{turn_}) <= now) start(Chore{turn_}, now);
  }
}

Time Site::alarm() const {
  Time alarm = kNever;
  for (int chore = 0; chore < kChores && !busy_; ++chore) {
    alarm = std::min(alarm, due(Chore{chore}));
  }
  return alarm;
}

Time Site::due(Chore chore) const {
  if (chore != Chore::Survey && !admitted()) return kNever;
  switch (chore) {
    case Chore::Survey: return survey_at_;
    case Chore::Check: return checks_.empty() ? kNever : kAtOnce;
    case Chore::Settle: return backlog_.next_due();
    case Chore::Watch: return watched_.empty() ? kNever : kAtOnce;
    case Chore::Search: return queries_.empty() ? kNever : kAtOnce;
    case Chore::Errand: return errands_.empty() ? kNever : kAtOnce;
    case Chore::Prune: return prunable_.empty() ? kNever : kAtOnce;
    case Chore::Sweep:
      return sweep_ && unstamped_.size() + prunable_.size() < kMaxSwept ? kAtOnce : kNever;
  }
  return kNever;
}

void Site::start(Chore chore, Time now) {
  switch (chore) {
    case Chore::Survey: return start_survey(now);
    case Chore::Check: return start_check();
    case Chore::Settle: return start_settlement(now);
    case Chore::Watch: return start_watch();
    case Chore::Search: return start_search();
    case Chore::Errand: return start_errand();
    case Chore::Prune: return start_pruning();
    case Chore::Sweep: return start_sweep();
  }
}

template <class Work, class Done, class Otherwise>
void Site::run(Work work, Done done, Otherwise failed) {
  busy_ = true;
  around_.runtime.on_resource(
      info_.name, attempt<xa::Resource, xa::ResourceError>(
                      [work = std::move(work)](xa::Resource& database) {
                        try {
                          return work(database);
                        } catch (const xa::ResourceError&) {
                          database.close();
                          throw;
                        }
                      },
                      [this, done = std::move(done)](auto result, Time now) {
                        busy_ = false;
                        if (admitted_) failures_ = 0;
                        done(std::move(result), now);
                      },
                      [this, failed = std::move(failed)](const std::string& cause, Time now) {
                        busy_ = false;
                        failed(cause, now);
                        set_health(Health::Unreachable, cause);
                        shut_out(now);
                      }));
}

void Site::start_survey(Time now) {
  run([credentials = around_.provenance.credentials(info_)](
          xa::Resource& database) { return survey(database, credentials); },
      [this, started = now, covered = unstamped_.size(), pardons = around_.provenance.pardons()](
          Survey result, Time at) {
        if (pardons != around_.provenance.pardons()) return shut_out(at);
        surveyed(std::move(result), started, at);
        if (admitted_) stamped(covered);
      },
      [](const std::string&, Time) {});
}

void Site::surveyed(Survey survey, Time started, Time now) {
  using Standing = Survey::Standing;
  around_.provenance.learn(info_.name, survey);
  if (!survey.loss.empty()) around_.listener.rewound(info_.name, survey.loss, now);
  if (!admitted_ && survey.standing == Standing::Admitted) backlog_.doubt_commits();
  admitted_ = survey.standing == Standing::Admitted;
  standing_ = survey.standing;
  set_health(survey.trouble.empty() ? Health::Ready : Health::Refused, survey.trouble);
  if (around_.provenance.distrust().empty()) around_.coordinator.object(info_.name, trouble_);
  if (admitted_) {
    last_scan_ = started;
    survey_at_ = now + around_.scan_interval;
  } else {
    shut_out(now);
  }
  if (survey.lists()) {
    around_.listener.scanned(info_.name, std::move(survey.prepared), now);
  }
}

void Site::stamped(std::size_t witnesses) {
  const auto end = unstamped_.begin() + static_cast<std::ptrdiff_t>(witnesses);
  std::move(unstamped_.begin(), end, std::back_inserter(prunable_));
  unstamped_.erase(unstamped_.begin(), end);
}

void Site::start_check() {
  const PendingCheck& check = checks_.front();
  run(
      [branch = check.branch, account = check.account](xa::Resource& database) {
        const xa::Fitness fitness = database.inspect();
        if (!fitness.unusable.empty()) return fitness.unusable;
        if (!fitness.unsafe.empty() || !branch) return fitness.unsafe;
        return database.vouch(*branch, account);
      },
      [this](const std::string& refusal, Time now) {
        if (refusal.empty() && health_ == Health::Refused) {
          survey_at_ = now;  // mended: the survey lifts the objection, and then this check passes
          return;
        }
        checks_.front().verdict(
            refusal.empty() ? "" : fmt::format("tmd refuses \"{}\": {}", info_.name, refusal));
        checks_.pop_front();
      },
      [](const std::string&, Time) {});
}

void Site::start_settlement(Time now) {
  // Each batch reads the whole list of prepared branches, so a long backlog takes larger ones.
  const std::size_t limit = std::clamp(backlog_.size() / 4, kBatchSize, 8 * kBatchSize);
  const auto tasks = std::make_shared<std::vector<Task>>(backlog_.take(now, limit));
  for (Task& task : *tasks) task.witnessed = task.witnessed && info_.has_tables();
  run([tasks](xa::Resource& database) { return recovery::settle(database, *tasks); },
      [this, tasks](const std::vector<Progress>& results, Time at) {
        for (std::size_t i = 0; i < results.size(); ++i) {
          progressed((*tasks)[i].branch, results[i], at);
        }
      },
      [this, tasks](const std::string& cause, Time at) {
        for (const Task& task : *tasks)
          progressed(task.branch, {{}, Hindrance::Refused, cause}, at);
      });
}

void Site::progressed(const BranchId& branch, const Progress& progress, Time now) {
  const bool intervened = backlog_.intervened(branch, progress.intervened);
  if (progress.finding) {
    if (intervened) around_.listener.resolved(branch, *progress.finding, now);
    backlog_.done(branch, *progress.finding, now);
    around_.coordinator.settled(branch, *progress.finding, now);
    if (!progress.heuristic.empty()) around_.listener.heuristic(branch, progress.heuristic, now);
    return;
  }
  const bool newly_stuck = backlog_.retry(branch, progress.hindrance, now);
  const bool needs_restart = progress.hindrance == Hindrance::Orphaned && backlog_.stuck(branch);
  const std::string trouble = needs_restart ? kNeedsRestart : progress.trouble;
  around_.coordinator.troubled(branch, trouble);
  if (newly_stuck) {
    around_.runtime.say(Severity::Warning,
                        fmt::format("cannot finish {} yet: {}", branch.str(), trouble));
  }
}

void Site::start_watch() {
  run([](xa::Resource& database) { return database.with_waiters(); },
      [this, watched = std::exchange(watched_, {})](const std::set<BranchId>& found, Time now) {
        for (const BranchId& branch : found) {
          if (watched.contains(branch)) around_.coordinator.has_waiters(branch, now);
        }
      },
      [](const std::string&, Time) {});
}

void Site::start_search() {
  run(
      [transactions = queries_.front()->transactions](xa::Resource& database) {
        Sighting sighting{database.witnesses_of(transactions)};
        sighting.held = !sighting.witnesses.empty() && !database.held(sighting.witnesses).empty();
        return sighting;
      },
      [this](const Sighting& sighting, Time now) {
        const std::shared_ptr<WitnessQuery> query = std::move(queries_.front());
        queries_.pop_front();
        if (!query->abandoned) query->answered(info_.name, sighting, now);
      },
      [](const std::string&, Time) {});
}

void Site::start_errand() {
  const Errand errand = std::move(errands_.front());
  errands_.pop_front();
  run(
      errand.job, [](const Continuation& rest, Time now) { rest(now); },
      [failed = errand.failed](const std::string& cause, Time now) {
        failed({cause, true}, now);
      });
}

// A batch that fails is not tried again: the sweep finds what it leaves.
void Site::start_pruning() {
  const auto end = prunable_.begin() + std::min<std::ptrdiff_t>(std::ssize(prunable_), kBatchSize);
  std::vector<BranchId> batch(std::move_iterator(prunable_.begin()), std::move_iterator(end));
  prunable_.erase(prunable_.begin(), end);
  run(
      [batch = std::move(batch)](xa::Resource& database) {
        database.delete_witnesses(batch);
        return batch.size();
      },
      [](std::size_t, Time) {}, [](const std::string&, Time) {});
}

void Site::start_sweep() {
  run(
      [range = *sweep_](xa::Resource& database) {
        return database.witnesses_between(range.after, range.before, kBatchSize);
      },
      [this](const std::vector<BranchId>& witnesses, Time) {
        for (const BranchId& witness : witnesses) {
          if (!around_.listener.needs_witnesses(witness.tx)) prune(witness);
        }
        if (witnesses.size() < kBatchSize) {
          sweep_.reset();
        } else {
          sweep_->after = witnesses.back().str();
        }
      },
      [this](const std::string&, Time) { sweep_.reset(); });
}

void Site::shut_out(Time now) {
  admitted_ = false;
  turn_away_checks(now);
  for (const Errand& errand : std::exchange(errands_, {}))
    errand.failed({"the database was lost"}, now);
  std::erase_if(queries_, [](const auto& query) { return query->abandoned; });
  survey_at_ = now + xa::backoff(failures_++, kFirstReconnect,
                                 checks_.empty() ? kLongestReconnect : kRetryForCheck);
}

void Site::turn_away_checks(Time now) {
  while (!checks_.empty() && now >= checks_.front().asked + kCheckPatience) {
    checks_.front().verdict(trouble_);
    checks_.pop_front();
  }
}

void Site::set_health(Health health, std::string trouble) {
  if (health != Health::Ready) {
    trouble =
        fmt::format("tmd {} \"{}\": {}", health == Health::Refused ? "refuses" : "cannot reach",
                    info_.name, trouble);
  }
  if (health == health_ && trouble == trouble_) return;
  health_ = health;
  trouble_ = std::move(trouble);
  if (health == Health::Ready) {
    around_.runtime.say(Severity::Info, fmt::format("resource \"{}\" is ready", info_.name));
  } else {
    around_.runtime.say(health == Health::Refused ? Severity::Error : Severity::Warning, trouble_);
  }
}

}  // namespace tmd::recovery
