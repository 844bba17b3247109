// tests/simulation/sagas/orchestrator.hpp: one incarnation of a daemon, with the real scheduler.
// Its calls are delayed, repeated and lost, and go on after it has died or been deposed.
#pragma once

#include <map>

#include "tests/simulation/sagas/places.hpp"
#include "workflows/sagas/scheduler.hpp"

namespace tmd::simulation {

// What a restart finds, and what a backup holds.
struct SagaDisk {
  std::map<std::string, xa::SagaRecord> records;
  std::map<std::string, std::string> notes;
};

// What all incarnations share.
struct Estate {
  Stage& stage;
  sagas::Settings settings;
  Places places{stage};
  SagaDisk disk;
  std::uint32_t leader = 0;  // the only incarnation that can use the disk
  int restores = 0;
  bool stale = false;  // the disk is an older copy, and has no holds on its sagas yet
  std::map<std::string, Time> down_until;    // by place
  std::map<std::string, sagas::Stage> ends;  // as they became durable
};

class Orchestrator final : public sagas::Runtime {
 public:
  // It deposes its predecessor.
  explicit Orchestrator(Estate& estate);

  // Runs it on the daemon's thread, unless the daemon is dead by then.
  void after(Duration delay, std::function<void(Time)> event);

  sagas::Scheduler& scheduler() { return scheduler_; }
  Host host;

  void write(xa::SagaChanges changes, std::function<void(Time)> durable) override;
  std::string log_trouble() const override { return distrust_; }
  bool log_judged() const override { return !stamped_.empty() && !stale_; }
  bool unsearched(const std::string& /*resource*/) const override { return false; }
  void find(std::vector<std::string> names, Read read) override;
  void read_finished(xa::SagaMark after, Time before, std::size_t limit, Read read) override;
  sagas::Access access(const sagas::Place& place, Time now) override;
  void call(Errand errand, std::function<void(StepResult, Time)> done) override;
  void erase_guards(const std::string& resource, std::vector<std::string> ids,
                    std::function<void(bool erased, Time)> done) override;
  std::optional<Time> stamped(const std::string& resource) const override;
  void say(xa::Severity severity, const std::string& text) override;

 private:
  using Done = std::function<void(StepResult, Time)>;

  sagas::Legacy read_disk() const;
  void stir();
  void distrust_log();
  void survey(const std::string& database);
  void on_disk(std::function<std::function<void(Time)>()> job);
  void read_disk_where(std::function<bool(const xa::SagaRecord&)> wanted, std::size_t limit,
                       Read read);
  void store(const xa::SagaChanges& changes);
  void call_database(const Errand& errand, const Done& done);
  void send(Duration delay, std::function<void()> arrival);
  void call_service(const Errand& errand, const Done& done);

  Estate& estate_;
  Stage& stage_;
  const std::uint32_t number_;
  std::string name_;
  bool stale_;
  std::string distrust_;
  std::map<std::string, Time> stamped_;
  Time disk_free_at_;
  Time answered_at_;
  Time alarm_ = xa::kNever;
  sagas::Scheduler scheduler_;
};

}  // namespace tmd::simulation
