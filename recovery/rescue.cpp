#include "recovery/rescue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "recovery/backlog.hpp"
#include "xa/problem.hpp"

namespace tmd::recovery {
namespace {

using State = Trace::State;
using xa::Resolution;

constexpr std::size_t kTransactionsAtOnce = 32;
constexpr std::size_t kBranchesAtOnce = 64;

// How long it goes on trying a database that finishes nothing.
constexpr Duration kFinishPatience{5000};

// A server frees a lock a moment after its connection has closed.
constexpr Duration kLockPatience{1000};
constexpr Duration kLockRetry{50};

Time now() {
  return Time(std::chrono::floor<Duration>(std::chrono::steady_clock::now().time_since_epoch()));
}

// Nothing tells which numbers a transaction used, and a branch that is still open is not listed.
std::vector<BranchId> possible_branches(std::span<const TxId> ids, const std::string& resource) {
  std::vector<BranchId> branches;
  for (const TxId& id : ids) {
    for (xa::BranchNumber number = 0; number < xa::kBranchNumbers; ++number) {
      branches.push_back({id, number, resource});
    }
  }
  return branches;
}

// On MySQL a branch's lock has no resource in its name, so each resource on that server shows it.
void drop_echoes(Orphan& orphan) {
  std::set<xa::BranchNumber> placed;
  for (const auto& [branch, trace] : orphan.branches) {
    if (trace.state != State::Open && !trace.connection.empty()) placed.insert(branch.number);
  }
  std::erase_if(orphan.branches, [&](const auto& entry) {
    return entry.second.state == State::Open && placed.contains(entry.first.number);
  });
}

// If a branch turns out to have ended the other way, the rest follow it.
Resolution way_for(const Orphan& orphan) {
  const bool committed = orphan.count(State::Committed) > 0;
  if (committed == (orphan.count(State::RolledBack) > 0)) return *orphan.verdict.resolution;
  return committed ? Resolution::Commit : Resolution::Abort;
}

// A daemon that was only cut off, or a log that turns up again, does not know what a rescue has
// done. Under a stamp that it cannot account for, it stands down.
void outdate(xa::Resource& database, xa::LogId log) {
  std::optional<xa::Identity> identity = database.identity(log);
  if (!identity) return;
  ++identity->stamp.token;
  database.set_identity(log, *identity);
}

State state_after(xa::Finding finding) {
  if (finding == xa::Finding::Committed) return State::Committed;
  return finding == xa::Finding::RolledBack ? State::RolledBack : State::Gone;
}

}  // namespace

template <class Work>
void Rescue::on_each(Work work) {
  for (const auto& [name, database] : databases_) {
    if (!reached_.contains(name)) continue;
    try {
      work(name, *database);
    } catch (const xa::ResourceError& error) {
      database->resource().close();
      reached_.erase(name);
      gaps_.insert(fmt::format("\"{}\" cannot be read: {}", name, error.what()));
    }
  }
}

Rescue::Rescue(const Inspectors& databases, bool all_named) : databases_(databases) {
  if (!all_named) gaps_.insert("there may be more databases than those given; see --all-named");
  for (const auto& [name, database] : databases_) reached_.insert(name);
  on_each([this](const std::string&, xa::Inspector& database) {
    database.resource().open();
    const xa::Fitness fitness = database.resource().inspect();
    if (!fitness.unusable.empty()) throw xa::ResourceError(fitness.unusable);
    for (const xa::PreparedBranch& branch : database.resource().prepared()) {
      if (branch.id) first_seen_.insert(*branch.id);
    }
  });
}

Rescue::~Rescue() {
  for (const auto& [name, database] : databases_) database->resource().close();
}

std::set<xa::LogId> Rescue::logs() const {
  std::set<xa::LogId> logs;
  for (const BranchId& branch : first_seen_) logs.insert(branch.tx.log);
  return logs;
}

Orphans Rescue::gather(xa::LogId log) {
  on_each([&](const std::string& name, xa::Inspector& database) {
    lock(name, database.resource(), log);
  });

  Orphans orphans;
  for (const BranchId& branch : first_seen_) {
    if (branch.tx.log == log) orphans.try_emplace(branch.tx);
  }
  if (orphans.empty()) return {};
  std::vector<TxId> ids;
  for (const auto& [id, orphan] : orphans) ids.push_back(id);

  const TxId newest = std::ranges::max(ids, {}, &TxId::incarnation);
  on_each([&](const std::string&, xa::Inspector& database) { check_identity(database, newest); });
  for (std::span<const TxId> rest = ids; !rest.empty();) {
    const auto batch = rest.first(std::min(rest.size(), kTransactionsAtOnce));
    rest = rest.subspan(batch.size());
    on_each([&](const std::string&, xa::Inspector& database) { trace(database, batch, orphans); });
  }

  // A server can list a branch that only another resource's connection may finish.
  for (const BranchId& branch : first_seen_) {
    if (branch.tx.log != log || reached_.contains(branch.resource)) continue;
    orphans[branch.tx].branches.try_emplace(branch, Trace{.trouble = "its resource was not read"});
    if (!databases_.contains(branch.resource)) {
      gaps_.insert(fmt::format("a branch names \"{}\", which was not given", branch.resource));
    }
  }
  std::erase_if(orphans, [](const auto& entry) {
    return entry.second.count(State::Prepared) + entry.second.count(State::Hidden) == 0;
  });
  for (auto& [id, orphan] : orphans) {
    drop_echoes(orphan);
    orphan.verdict = judge(orphan, gaps_.empty());
  }
  return orphans;
}

void Rescue::lock(const std::string& name, xa::Resource& database, xa::LogId log) {
  for (const Time limit = now() + kLockPatience; !database.lock(log);) {
    if (now() >= limit) {
      throw xa::Problem(
          fmt::format("the daemon of log {} is alive", xa::log_name(log)),
          fmt::format("It, or another rescue, holds that log's lock on \"{}\".", name),
          "Let it finish its transactions: \"tmctl list\" shows them. If its host has just died,\n"
          "the database frees the lock within about 15 seconds.");
    }
    std::this_thread::sleep_for(kLockRetry);
  }
}

// A daemon stamps each database before it lets a transaction in.
void Rescue::check_identity(xa::Inspector& inspector, const TxId& newest) {
  const auto gap = [&](const std::string& text) {
    gaps_.insert(fmt::format("\"{}\" {}", inspector.info().name, text));
  };
  if (!inspector.info().has_tables()) return gap("keeps no witnesses");
  if (const std::string trouble = inspector.table_trouble(); !trouble.empty()) {
    return gap("has no witnesses to read: " + trouble);
  }
  with_witnesses_.insert(inspector.info().name);
  const std::optional<xa::Identity> identity = inspector.resource().identity(newest.log);
  if (!identity) return gap("is not a database that this log knew under that name");
  if (identity->stamp.number < newest.incarnation) {
    gap("has not seen the daemon that began these transactions, so it may be an older copy");
  }
}

// Each read overrides those before it.
void Rescue::trace(xa::Inspector& inspector, std::span<const TxId> ids, Orphans& orphans) {
  const std::string& name = inspector.info().name;
  const bool witnesses = with_witnesses_.contains(name);
  const auto connections = inspector.connections(possible_branches(ids, name));
  std::map<BranchId, State> states;
  if (witnesses) {
    for (const BranchId& branch : inspector.witnesses_in_flight(ids)) {
      if (branch.resource == name) states[branch] = State::Hidden;
    }
  }
  for (const auto& [branch, connection] : connections) states[branch] = State::Open;
  for (const xa::PreparedBranch& branch : inspector.resource().prepared()) {
    if (branch.id && branch.id->resource == name && std::ranges::count(ids, branch.id->tx) > 0) {
      states[*branch.id] = State::Prepared;
    }
  }
  if (witnesses) {
    for (const BranchId& branch : inspector.resource().witnesses_of(ids)) {
      states[branch] = State::Committed;
    }
  }
  for (const auto& [branch, state] : states) orphans.at(branch.tx).branches[branch].state = state;
  for (const auto& [branch, connection] : connections) {
    orphans.at(branch.tx).branches[branch].connection = connection;
  }
}

// Those with witnesses go first, so that a rescue that is cut short leaves evidence for the next.
void Rescue::apply(const std::vector<Orphan*>& orphans) {
  if (orphans.empty()) return;
  const xa::LogId log = orphans.front()->branches.begin()->first.tx.log;
  on_each([&](const std::string& name, xa::Inspector& database) {
    if (with_witnesses_.contains(name)) outdate(database.resource(), log);
  });
  for (const bool witnesses : {true, false}) {
    on_each([&](const std::string& name, xa::Inspector&) {
      if (with_witnesses_.contains(name) == witnesses) finish(name, orphans);
    });
  }
}

void Rescue::finish(const std::string& name, const std::vector<Orphan*>& orphans) {
  Backlog backlog;
  std::map<BranchId, Trace*> traces;
  for (Orphan* orphan : orphans) {
    for (auto& [branch, trace] : orphan->branches) {
      if (branch.resource != name || trace.state != State::Prepared) continue;
      trace.trouble = "the database was lost, so it may or may not be finished";
      traces[branch] = &trace;
      backlog.add({branch, way_for(*orphan), with_witnesses_.contains(name)});
    }
  }
  // Whatever was due when the time ran out still gets its turn.
  for (Time limit = now() + kFinishPatience; backlog.next_due() < limit;) {
    std::this_thread::sleep_for(std::max(backlog.next_due(), now()) - now());
    // An idle connection would be closed, and its lock freed.
    on_each([](const std::string&, xa::Inspector& database) { database.resource().inspect(); });
    if (!reached_.contains(name)) return;

    const std::vector<Task> tasks = backlog.take(now(), kBranchesAtOnce);
    const std::vector<Progress> results = settle(databases_.at(name)->resource(), tasks);
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      const BranchId& branch = tasks[i].branch;
      const auto& finding = results[i].finding;
      *traces[branch] = {finding ? state_after(*finding) : State::Prepared, "", results[i].trouble};
      if (finding) {
        backlog.done(branch, *finding, now());
        limit = now() + kFinishPatience;
      } else {
        backlog.retry(branch, results[i].hindrance, now());
      }
    }
  }
}

}  // namespace tmd::recovery
