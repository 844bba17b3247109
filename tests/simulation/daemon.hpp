// tests/simulation/daemon.hpp: one run of tmd. It is the real Engine, with the sockets and threads
// around it simulated.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>

#include "recovery/engine.hpp"
#include "tests/simulation/log.hpp"
#include "tests/simulation/resource.hpp"

namespace tmd::simulation {

class Daemon;

// A client's connection to the daemon. Each end learns of the other's closing in its own time.
struct Session {
  Daemon& daemon;
  Thread& client;
  Transaction* tx = nullptr;  // the last one begun or joined on it
  Role* role = nullptr;
  xa::SessionId id = 0;
  bool client_open = true;
  bool daemon_open = true;
  bool cut = false;  // nothing more gets through to the daemon
  Time last_request;
  Time last_response;
  std::optional<xa::Response> response;
};

class Daemon final : private recovery::Runtime {
 public:
  // Its clock is `skew` ahead of the true time, or more if the horizon demands it.
  Daemon(Stage& stage, Referee& referee, Disk& disk, std::deque<Database>& databases,
         const recovery::Settings& settings, Duration skew);

  // For clients.
  Session& connect(Thread& client);
  void send(Session& session, xa::Request request);
  void hang_up(Session& session);

  void cut_a_session();
  void crash();

  // Before another daemon starts beside it.
  void lose_lead() { log_.lose_cache(); }

  const recovery::Engine& engine() const { return *engine_; }

  Host host;

 private:
  // A thread that runs the jobs for one device.
  template <class Device>
  struct Lane {
    Lane(Stage& stage, const Host& host) : thread(stage, host) {}

    Device* device = nullptr;
    std::list<recovery::Job<Device>> jobs;
    Time last_delivery;
    Thread thread;
  };

  struct Connection {
    Connection(Daemon& daemon, Database& database);

    Lane<xa::Resource> lane;
    Resource resource;
  };

  void on_log(recovery::Job<xa::Log> job) override;
  void on_resource(const std::string& name, recovery::Job<xa::Resource> job) override;
  void reply(xa::SessionId id, const xa::Response& response) override;
  void say(xa::Severity severity, const std::string& text) override;

  template <class Device>
  void push(Lane<Device>& lane, recovery::Job<Device> job);

  void receive(Session& session, const xa::Request& request);
  void respond(Session& session, const xa::Response& response);
  void cut(Session& session);
  void close(Session& session);
  void stir();
  Time next_in_order(Time& last);
  Time now() const { return stage_.now() + skew_; }

  Stage& stage_;
  Referee& referee_;
  Duration skew_;
  Time timer_at_ = xa::kNever;
  std::deque<Session> sessions_;
  std::optional<recovery::Engine> engine_;
  Lane<xa::Log> log_lane_;
  Log log_;
  std::map<std::string, Connection> connections_;
};

}  // namespace tmd::simulation
