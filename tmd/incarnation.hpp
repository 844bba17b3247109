// tmd/incarnation.hpp: one run of the engine on the log, with its threads and its timer.
//
// The event loop runs the engine. The log and each database have a lane of their own, so neither a
// slow sync nor a hanging server holds up anything else. To the log and the databases, the end of
// an incarnation is the same as a crash, so it may come at any moment.
#pragma once

#include <map>
#include <memory>

#include "journal/etcd/cluster.hpp"
#include "tmd/admin.hpp"
#include "tmd/lane.hpp"
#include "tmd/loop.hpp"
#include "tmd/statistics.hpp"
#include "workflows/sagas/records.hpp"

namespace tmd::daemon {

// The engine's way to its clients.
class Clients {
 public:
  virtual ~Clients() = default;

  virtual void reply(xa::SessionId session, const xa::Response& response) = 0;

  // Tells them to begin nothing new on their present sessions.
  virtual void renew_sessions() = 0;
};

// A database, and what replaces it once its connection has closed.
struct DatabaseLink {
  std::unique_ptr<xa::Resource> current;
  std::unique_ptr<xa::Resource> next;
};

// Destroying them waits for the jobs that are running, and then lets go of the log.
struct Lanes {
  std::shared_ptr<Inspections> inspections;
  std::shared_ptr<outbox::Service> outbox;
  std::map<std::string, Lane<DatabaseLink>> databases;
  std::optional<Lane<xa::Log>> log;
  std::shared_ptr<sagas::Service> sagas;  // last, so that its calls are broken off first
};

// A log on which an incarnation has been started.
struct StartedLog {
  // These block, and throw xa::Problem.
  static StartedLog in_directory(const std::filesystem::path& data_dir, Histogram& writes);
  static StartedLog in_etcd(etcd::Cluster& cluster, etcd::Lease mandate, Histogram& writes);

  std::unique_ptr<xa::Log> log;
  xa::LogState state = log->start();
  sagas::Legacy sagas{state};
};

class Incarnation final : private recovery::Runtime {
 public:
  Incarnation(Loop& loop, Config config, Clients& clients, Group* group, StartedLog started);

  // Takes on the passwords. False, with nothing changed, if the config needs a new incarnation.
  bool adopt(const Config& config);

  // Call it after anything that may have given the engine work.
  void stir();

  // Starts no more calls of sagas, and answers whoever waits for one.
  void wind_down();

  // Whether ending it now would break nothing off.
  bool at_rest() const;

  // Leaves the slow part of its end to the caller.
  static std::unique_ptr<Lanes> end(std::unique_ptr<Incarnation> incarnation);

  recovery::Engine& engine() { return engine_; }
  sagas::Service& sagas() { return *sagas_; }
  const outbox::Service* outbox() const { return outbox_.get(); }
  Admin& admin() { return admin_; }
  const Clock& clock() const { return clock_; }

 private:
  void on_log(recovery::Job<xa::Log> job) override;
  void on_resource(const std::string& name, recovery::Job<xa::Resource> job) override;
  void reply(xa::SessionId session, const xa::Response& response) override;
  void say(xa::Severity severity, const std::string& text) override;

  std::function<void(recovery::Continuation)> deliverer();
  std::shared_ptr<outbox::Service> start_outbox();
  void change_password(const xa::ResourceConfig& resource);

  Loop& loop_;
  Clients& clients_;
  Config config_;
  std::shared_ptr<Incarnation*> self_ = std::make_shared<Incarnation*>(this);
  Timer timer_;
  xa::Time timer_at_ = xa::kNever;
  Clock clock_;
  recovery::Engine engine_;
  std::shared_ptr<sagas::Service> sagas_;
  std::shared_ptr<outbox::Service> outbox_;  // null without routes
  Admin admin_;
  std::unique_ptr<Lanes> lanes_ = std::make_unique<Lanes>();
};

}  // namespace tmd::daemon
