// tests/simulation/client.hpp: an application process. It takes the steps of client/work.cpp, with
// the real Committer, against the model databases.
#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "tests/simulation/daemon.hpp"

namespace tmd::simulation {

class Client;

// What clients see of the world.
struct Surroundings {
  Stage& stage;
  Referee& referee;
  std::deque<Database>& databases;
  std::deque<Daemon>& daemons;    // the last one is the current
  bool peaceful = false;          // nothing goes wrong, so every commit must succeed
  std::vector<Client*> services;  // they join the others' transactions

  // The checks that a daemon has passed: by resource, and by the restart of its server.
  std::set<std::tuple<const Daemon*, const Database*, int>> approvals;
};

class Client {
 public:
  Client(Surroundings& around, std::string name);

  // Each runs in the background until done().
  void transact(int count);
  void take_snapshots(int count);
  void inquire_at_random(int count);
  void inquire_about_all();
  bool done() const { return !host.alive || !thread_.running(); }

  void crash();

  const std::string name;
  Host host;

 private:
  using Committer = xa::Committer;
  using Step = Committer::Step;

  struct Part {
    Database* database;
    Backend* backend;
  };

  // client_joins.cpp
  bool call_services();
  void serve(Transaction& tx, Role& role, Thread& caller, const std::string& token);

  // client_snapshots.cpp
  void take_snapshot();
  bool passes_gate(const xa::Request& request);
  void add_to_view(const Database& database);

  void begin(Duration timeout, Duration patience);
  void run_transaction();
  Duration pick(std::initializer_list<Duration> durations);
  void enter(Transaction& tx, Role& role);
  bool enlist(Database& database, bool writes);
  bool have_checked(const Database& database, std::optional<xa::BranchNumber> branch);
  Committer::Conclusion drive(Step step);
  Step advance(const Step& step);
  void count(const Committer::Conclusion& conclusion);
  void start_ahead();
  void send(const std::vector<Committer::Command>& commands);
  Step take(const Committer::Work& work);
  Step take(const Committer::Ask& ask);
  Step take(const Committer::Poll& poll);
  Step take(const xa::Request& notice);

  void inquire(const Transaction& tx);
  std::optional<xa::Report> ask_about(const Transaction& tx, Time until);
  bool connect(Time until);
  bool tell(xa::Request request);
  std::optional<xa::Response> hear(Time until);

  // The Committer goes by the daemon's clock, and all else here by the true time.
  Time now() const { return stage_.now() + skew_; }
  Time truly(Time time) const { return time - skew_; }

  Surroundings& around_;
  Stage& stage_;
  Session* session_ = nullptr;
  xa::Welcome welcome_;
  std::uint32_t sequence_ = 0;

  // Of the current transaction.
  Transaction* tx_ = nullptr;
  Role* role_ = nullptr;
  Session* tx_session_ = nullptr;
  Duration skew_{};
  Duration welcome_skew_{};
  std::optional<Committer> committer_;
  std::vector<Part> parts_;
  std::vector<Committer::Command> ahead_;  // sent, and not yet asked for
  bool sent_intent_ = false;
  std::optional<View> view_;  // if it is a snapshot

  Thread thread_;
};

}  // namespace tmd::simulation
