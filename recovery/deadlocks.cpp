#include "recovery/deadlocks.hpp"

#include <fmt/format.h>

#include <utility>

namespace tmd::recovery {
namespace {

// How long a transaction may be open before anybody looks, and then the time between rounds.
constexpr Duration kSuspicion{200};

// MySQL and MariaDB refresh their table of transactions after 100 ms without a reader.
constexpr Duration kSecondLook{120};
static_assert(kSecondLook >= xa::kYoungestVictim);

constexpr Duration kRoundPatience{1000};

// A server that is slow to list its locks is left in peace for this many times as long.
constexpr int kRestFactor = 4;

constexpr std::size_t kRemembered = 10;

bool is_of(const xa::Wait::End& end, const TxId& id) { return end.branch && end.branch->tx == id; }

}  // namespace

void Deadlocks::poll(Time now) {
  if (now < look_at_) return;
  round_ ? end_round(now) : start_round(now);
}

// Resources of one kind may share a server, and a server shows all its waits to each.
void Deadlocks::start_round(Time now) {
  look_at_ = now + kSuspicion / 2;
  std::map<Dialect, std::vector<BranchId>> live;
  std::set<std::string> busy;
  for (BranchId& branch : coordinator_.open_branches(now - kSuspicion)) {
    const Site& site = sites_.at(branch.resource);
    if (site.admitted() && now >= left_until_[branch.resource]) busy.insert(branch.resource);
    live[site.info().dialect].push_back(std::move(branch));
  }
  if (live.empty()) suspects_.clear();
  if (busy.empty()) return;
  round_ = {now, busy};
  look_at_ = now + kRoundPatience;
  for (const std::string& resource : busy) {
    Site& site = sites_.at(resource);
    look(site, live[site.info().dialect], now);
  }
}

void Deadlocks::look(Site& site, std::vector<BranchId> live, Time asked) {
  const std::string resource = site.info().name;
  left_until_[resource] = kNever;
  site.visit(
      [this, resource, asked, live = std::move(live)](xa::Resource& database) -> Continuation {
        const xa::Activity activity = database.activity(live, xa::Depth::Waits);
        return [this, resource, asked, waits = xa::waits_in(resource, activity),
                blind_spots = activity.blind_spots](Time now) mutable {
          note_blindness(resource, blind_spots);
          looked(resource, std::move(waits), asked, now);
        };
      },
      [this, resource, asked](const Mishap&, Time now) { looked(resource, {}, asked, now); });
}

void Deadlocks::looked(const std::string& resource, xa::Waits waits, Time asked, Time now) {
  const bool late = !round_ || round_->awaited.erase(resource) == 0;
  left_until_[resource] = late ? now + kRestFactor * (now - asked) : now;
  if (late) return note_blindness(resource, {"it took over a second to list its lock waits"});
  std::ranges::move(waits, std::back_inserter(round_->waits));
  if (round_->awaited.empty()) end_round(now);
}

void Deadlocks::note_blindness(const std::string& resource,
                               const std::vector<std::string>& blind_spots) {
  if (blind_spots.empty() || !blind_.insert(resource).second) return;
  runtime_.say(Severity::Warning,
               fmt::format("deadlocks through \"{}\" may last until a timeout: {}", resource,
                           blind_spots.front()));
}

void Deadlocks::end_round(Time now) {
  Round round = *std::exchange(round_, std::nullopt);
  xa::Waits& waits = round.waits;
  std::erase_if(waits, [this](const xa::Wait& wait) {
    return wait.waiter.branch && !coordinator_.undecided(wait.waiter.branch->tx);
  });
  xa::keep_cyclic(waits);
  const xa::Waits earlier = std::exchange(suspects_, waits);
  if (waits.empty()) {
    const Duration took = round.awaited.empty() ? now - round.started : Duration{};
    look_at_ = now + std::max(kSuspicion, kRestFactor * took);
    return;
  }
  look_at_ = now + kSecondLook;
  xa::keep_confirmed(waits, earlier);
  break_cycles(std::move(waits), now);
}

// Short cycles go first. A long one often holds them, and those who merely queue behind them.
void Deadlocks::break_cycles(xa::Waits waits, Time now) {
  for (xa::keep_cyclic(waits); !waits.empty(); xa::keep_cyclic(waits)) {
    const xa::Waits cycle = xa::shortest_cycle(waits);
    std::vector<TxId> members;
    for (const xa::Wait& wait : cycle) {
      if (wait.waiter.branch) members.push_back(wait.waiter.branch->tx);
    }
    const std::optional<TxId> victim = coordinator_.youngest_abortable(members);
    if (victim) sacrifice(*victim, cycle, waits, now);
    std::erase_if(waits, [&](const xa::Wait& wait) {
      return victim ? is_of(wait.waiter, *victim) : wait.waiter.node == cycle.front().waiter.node;
    });
  }
}

// Its waiting statements are cancelled, so that its client can roll back and keep its connections.
void Deadlocks::sacrifice(const TxId& victim, const xa::Waits& cycle, const xa::Waits& waits,
                          Time now) {
  const std::string description = xa::describe(cycle);
  runtime_.say(Severity::Info,
               fmt::format("aborting {} to break a deadlock: {}", victim.str(), description));
  log_.audit({.time = now,
              .actor = xa::kDaemonActor,
              .action = "deadlock",
              .subject = victim.str(),
              .reason = description,
              .result = "accepted: it is the victim"});
  ++count_;
  latest_.push_back({now, victim, description});
  if (latest_.size() > kRemembered) latest_.pop_front();

  std::set<BranchId> waiting;
  for (const xa::Wait& wait : waits) {
    if (is_of(wait.waiter, victim)) waiting.insert(*wait.waiter.branch);
  }
  for (const BranchId& branch : waiting) {
    sites_.at(branch.resource)
        .visit(
            [branch](xa::Resource& database) -> Continuation {
              database.cancel_wait(branch);
              return [](Time) {};
            },
            [](const Mishap&, Time) {});
  }
  coordinator_.sacrifice(victim, "it was the victim of a deadlock: " + description, now);
}

}  // namespace tmd::recovery
