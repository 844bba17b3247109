// tests/simulation/world.hpp: one run. Its seed picks the databases, the settings, the work and the
// faults. When the clients are done the faults stop, and then everything must finish and be pruned.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/client.hpp"

namespace tmd::simulation {

class World {
 public:
  World(std::uint64_t seed, bool tracing, Tally& tally);

  // Throws if a promise is broken.
  void run();

 private:
  using Fault = void (World::*)();

  // world.cpp
  void add_databases(bool all_with_tables);
  void start_daemon();
  void run_for(Duration duration);
  bool clients_done() const;
  void operate();
  void restart_for_unrecorded();
  void resolve(Database& database, Backend& backend, const std::string& reason);
  std::string unfinished_business() const;
  bool distrusted() const { return !disk_.state.distrust.empty(); }
  Daemon& daemon() { return daemons_.back(); }

  // faults.cpp
  void choose_faults(bool with_restore);
  void maybe_strike();
  void crash_client();
  void pause_client();
  void crash_daemon();
  void pause_daemon();
  void depose_daemon();
  void cut_session();
  void crash_database();
  void pause_database();
  void finish_from_outside();
  void fail_over();
  void restore_log();
  bool tamper(Database& database, xa::Resolution resolution);

  Stage stage_;
  Referee referee_{stage_};
  Disk disk_;
  recovery::Settings settings_;
  std::deque<Database> databases_;
  std::deque<Daemon> daemons_;
  Surroundings surroundings_{stage_, referee_, databases_, daemons_};
  std::deque<Client> clients_;

  std::vector<Fault> faults_;
  int strikes_left_ = 0;
  int strike_percent_ = 0;
  std::optional<Disk> backup_;
  bool restored_ = false;
  int steps_ = 0;
};

}  // namespace tmd::simulation
