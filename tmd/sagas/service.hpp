// tmd/sagas/service.hpp: the sagas of one incarnation. It gives the scheduler the engine's log and
// threads for its calls. A thread or a connection exists only once a step has needed it.
//
// Invariant: by the time an operator's acceptance of a restored log or a replaced database is
// durable, so is the hold on each saga that it concerns.
//
// It belongs to the engine's thread. Call poll() before the engine's, and again by alarm().
#pragma once

#include <map>
#include <string>

#include "adapters/http/caller.hpp"
#include "tmd/sagas/config.hpp"
#include "tmd/sagas/strays.hpp"
#include "tmd/sagas/workshop.hpp"
#include "workflows/sagas/calls.hpp"
#include "workflows/sagas/scheduler.hpp"

namespace tmd::sagas {

// Its destruction breaks off the calls that are under way, and may be on any thread.
class Service final : public Runtime {
 public:
  Service(Surroundings surroundings, Config config, xa::WorkLogins logins, Legacy legacy, Time now);

  // Whether the config or the log has a saga.
  bool in_use() const;

  // False if these need a new incarnation.
  bool suits(const Config& config, const xa::WorkLogins& logins) const;

  void poll(Time now);
  Time alarm() const { return scheduler_.alarm(); }

  Scheduler& scheduler() { return scheduler_; }

  // Needs a resource without an obstacle.
  using Listed = std::function<void(const GuardRows&, Time)>;
  void list_guards(const std::string& resource, std::string after, Listed listed);

  void write(xa::SagaChanges changes, std::function<void(Time)> durable) override;
  std::string log_trouble() const override;
  bool log_judged() const override;
  bool unsearched(const std::string& resource) const override {
    return strays_.searching(resource);
  }
  void find(std::vector<std::string> names, Read read) override;
  void read_finished(xa::SagaMark after, Time before, std::size_t limit, Read read) override;
  Access access(const Place& place, Time now) override;
  void call(Errand errand, std::function<void(StepResult, Time)> done) override;
  void erase_guards(const std::string& resource, std::vector<std::string> ids,
                    std::function<void(bool erased, Time)> done) override;
  std::optional<Time> stamped(const std::string& resource) const override;
  void say(xa::Severity severity, const std::string& text) override;

 private:
  struct Phone {
    http::Caller caller;
    std::stop_token stop;
  };

  void follow_provenance(Time now);
  void read_log(std::function<std::vector<xa::SagaRecord>(xa::Log&)> query, Read read);
  Access access_to_service(const std::string& name) const;
  void call_service(Errand errand, std::function<void(StepResult, Time)> done);

  Surroundings around_;
  const Config config_;
  const xa::WorkLogins logins_;
  const std::map<std::string, std::string> notes_;  // as the log had them at the start
  Scheduler scheduler_;
  Strays strays_;
  bool distrusted_ = false;
  std::optional<int> pardons_;
  std::map<std::string, Workshop> workshops_;
  std::map<std::string, workflows::Pool<Phone>> phones_;
};

}  // namespace tmd::sagas
