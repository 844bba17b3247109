#include "tests/simulation/world.hpp"

#include <algorithm>

namespace tmd::simulation {
namespace {

constexpr Duration kTimeToFinish = 200s;
constexpr int kMostSteps = 2'000'000;
constexpr std::array kProducts{"postgres", "mysql", "maria"};

}  // namespace

World::World(std::uint64_t seed, bool tracing, Tally& tally) : stage_(seed, tracing, tally) {
  const bool with_restore = stage_.chance(8);
  disk_.state.shared = !with_restore && stage_.chance(35);
  settings_.scan_interval = stage_.one_of<Duration>({1ms, 3ms, 10ms, 100ms, 1s});
  settings_.retention = stage_.one_of<Duration>({1ms, 100ms, 2s, 10s});
  settings_.overlap = stage_.chance(65);
  stage_.trace("settings", "scan every {} ms, retention {} ms, overlap {}",
               settings_.scan_interval.count(), settings_.retention.count(), settings_.overlap);
  add_databases(with_restore);
  choose_faults(with_restore);
  stage_.on_moment = [this] { maybe_strike(); };
}

void World::run() {
  start_daemon();
  for (int number = stage_.one_of({0, 0, 0, 1, 2}); number > 0; --number) {
    surroundings_.services.push_back(
        &clients_.emplace_back(surroundings_, fmt::format("service{}", number)));
  }
  for (int number = 1 + stage_.below(2); number > 0; --number) {
    clients_.emplace_back(surroundings_, fmt::format("client{}", number))
        .transact(1 + stage_.below(3));
  }
  for (int number = stage_.one_of({0, 0, 0, 0, 1, 2}); number > 0; --number) {
    clients_.emplace_back(surroundings_, fmt::format("reader{}", number))
        .take_snapshots(1 + stage_.below(3));
  }
  Client& inquirer = clients_.emplace_back(surroundings_, "inquirer");
  inquirer.inquire_at_random(stage_.below(4));
  while (!clients_done()) run_for(std::max<Duration>(stage_.lull(), 20ms));
  run_for(stage_.a_while());

  stage_.trace("world", "the faults stop");
  stage_.calm_down();
  Client& auditor = clients_.emplace_back(surroundings_, "auditor");
  auditor.inquire_about_all();
  const Time limit = stage_.now() + kTimeToFinish;
  std::string business;
  do {
    run_for(1s);
    if (daemon().host.alive) operate();
    business = unfinished_business();
  } while (!business.empty() && stage_.now() < limit);

  referee_.judge(distrusted());
  if (!business.empty()) throw Violation("never finished: {}", business);
  if (distrusted() && !restored_) throw Violation("a sound log is distrusted");
  if (distrusted()) stage_.saw("an old log is distrusted", "daemon");
}

void World::add_databases(bool all_with_tables) {
  const int count = stage_.one_of({2, 2, 2, 3});
  const bool with_last_resource = stage_.chance(25);
  for (int i = 0; i < count; ++i) {
    const Product product = stage_.one_of({Product::PostgreSQL, Product::PostgreSQL, Product::MySQL,
                                           Product::MariaDB, Product::MariaDB});
    const bool last = with_last_resource && i == 0;
    const xa::ResourceInfo info{
        .name = fmt::format("{}{}", kProducts.at(static_cast<int>(product)), i + 1),
        .dialect = product == Product::PostgreSQL ? Dialect::PostgreSQL : Dialect::MySQL,
        .schema = last || all_with_tables || stage_.chance(85) ? "tmd" : "",
        .prepares = !last};
    stage_.trace(info.name, "witness = {}, prepare = {}", info.has_tables(), info.prepares);
    settings_.resources.push_back(info);
    Database& database = databases_.emplace_back(stage_, product, info);
    if (!stage_.chance(5)) continue;
    const xa::BranchId foreign{{kLogId + 1, kStart, 1, 1, 1}, 0, info.name};
    database.strangers = {{"unrelated"}, {"another tmd's", foreign}};
  }
}

void World::start_daemon() {
  const Duration skew = stage_.chance(20) ? stage_.up_to(6s) - 3s : 0ms;
  daemons_.emplace_back(stage_, referee_, disk_, databases_, settings_, skew);
}

void World::run_for(Duration duration) {
  bool over = false;
  stage_.after(duration, stage_.outside, [&over] { over = true; });
  while (!over && stage_.step()) {
    if (++steps_ > kMostSteps) throw Violation("the run does not come to rest");
  }
}

bool World::clients_done() const { return std::ranges::all_of(clients_, &Client::done); }

// Does what the daemon asks of an operator.
void World::operate() {
  const recovery::Engine& engine = daemon().engine();
  for (const xa::Report& report : engine.noteworthy()) {
    for (const xa::Branch& branch : report.branches) {
      if (branch.note.find("restart of the database") == std::string::npos) continue;
      Database& database = *std::ranges::find(databases_, branch.resource,
                                              [](const Database& each) { return each.info.name; });
      if (referee_.find(xa::TxId::parse(report.id).value())->branch(branch.number).fate ==
          Fate::Hidden) {
        stage_.saw("a database is restarted at the daemon's request", branch.resource);
        database.crash(0ms);
      }
    }
  }
  restart_for_unrecorded();
  for (const recovery::Unclaimed& unclaimed : engine.scanner().unclaimed()) {
    for (Database& database : databases_) {
      for (auto& [id, backend] : database.backends) {
        if (backend.branch.fate == Fate::Prepared && !backend.attached &&
            (unclaimed.name == backend.branch.name || unclaimed.name == id.str())) {
          resolve(database, backend, unclaimed.reason);
        }
      }
    }
  }
}

// A plain abort does not wait for its record. If a false OK hides the branch and the record is
// lost, no daemon can see the branch, and it falls to a DBA to notice its locks.
void World::restart_for_unrecorded() {
  if (daemons_.size() == 1) return;
  for (Database& database : databases_) {
    for (const auto& [id, backend] : database.backends) {
      const Branch& branch = backend.branch;
      if (branch.fate == Fate::Hidden && (!branch.followed_to || branch.tx.forgotten) &&
          !daemon().engine().coordinator().knows(id.tx)) {
        stage_.trace("operator", "notices the locks of {}, and restarts its server", branch.name);
        database.crash(0ms);
      }
    }
  }
}

// A branch may be left to the operator only for cause, and never a part of a plain commit.
void World::resolve(Database& database, Backend& backend, const std::string& reason) {
  const Transaction& tx = backend.branch.tx;
  const bool committed = tx.writer(Fate::Committed) || !tx.called_committed_by.empty();
  if (reason.find("is committed") != std::string::npos && tx.exempt()) {
    stage_.saw("a witness keeps a branch from being presumed aborted", backend.branch.name);
  } else if (tx.id.begun <= disk_.state.horizon && (!committed || tx.exempt())) {
    stage_.saw("a branch below the horizon goes to the operator", backend.branch.name);
  } else if (!distrusted()) {
    return;
  }
  stage_.trace("operator", "finishes {}, which was left because {}", backend.branch.name, reason);
  database.finish(backend, committed ? xa::Resolution::Commit : xa::Resolution::Abort);
  database.sync();
}

// A distrusted log only has to list what is prepared. Damaged transactions stay for the operator.
std::string World::unfinished_business() const {
  if (!daemons_.back().host.alive || !clients_done()) return "a process";
  const auto damaged = [this](const xa::TxId& id) {
    const auto entry = disk_.decisions.find(id);
    return entry != disk_.decisions.end() && entry->second.damaged();
  };
  for (const Database& database : databases_) {
    for (const auto& [id, backend] : database.backends) {
      const Branch& branch = backend.branch;
      if (distrusted() ? branch.fate == Fate::Prepared : !branch.ended()) return branch.name;
      if (!distrusted() && database.witnesses.contains(id) && !damaged(id.tx)) {
        return "the witness of " + branch.name;
      }
    }
  }
  if (distrusted()) return {};
  for (const auto& [id, decision] : disk_.decisions) {
    if (!decision.damaged()) return "the record of " + id.str();
  }
  const std::size_t live = daemons_.back().engine().coordinator().live_count();
  return live == disk_.decisions.size() ? "" : "a transaction in the daemon's memory";
}

}  // namespace tmd::simulation
