#include "tmd/outbox/depot.hpp"

#include <fmt/format.h>

#include "adapters/guard/provision.hpp"
#include "adapters/outbox/inbox.hpp"
#include "tmd/outbox/config.hpp"

namespace tmd::outbox {
namespace {

constexpr xa::Duration kRenewalInterval{100};
constexpr xa::Duration kRenewalWhileWaiting{10};
constexpr xa::Duration kRoundInterval{5000};
constexpr xa::Duration kRoundAfterTrouble{1000};
constexpr xa::Duration kLongestPruneInterval = std::chrono::minutes(1);

// Counting takes at most a twentieth of the time, unless an operator asks.
constexpr int kRestPerRound = 19;

// One for the rounds, and one for operators.
constexpr std::size_t kDepotThreads = 2;

}  // namespace

Depot::Depot(const Surroundings& surroundings, xa::WorkLogin login,
             const std::vector<Route>& routes)
    : around_(surroundings),
      login_(std::move(login)),
      tables_(tables_in(login_.owner.info, routes)),
      pool_(
          kDepotThreads,
          [this](std::stop_token stop) { return std::make_unique<Link>(permit_, std::move(stop)); },
          surroundings.post) {
  const std::string& name = login_.owner.info.name;
  for (const Route& route : routes) {
    if (route.from == name) topics_.push_back(route.topic);
    const auto* inbox = std::get_if<InboxTarget>(&route.to);
    if (!inbox || inbox->resource != name) continue;
    shortest_memory_ = std::min(shortest_memory_.value_or(inbox->remember), inbox->remember);
  }
}

void Depot::poll(xa::Time now) {
  if (now < alarm()) return;
  renew_permit();
  const bool cleared = clearance_.obstacle.empty();
  renew_at_ = now + (cleared || gaps_ ? kRenewalInterval : kRenewalWhileWaiting);
  if (busy_ || (now < round_at_ && !hurried_)) return;
  hurried_ = false;
  if (cleared) return start_round(now);
  last_round_ = now;
  round_at_ = renew_at_;
}

xa::Time Depot::alarm() const {
  return busy_ ? renew_at_ : hurried_ ? xa::Time{} : std::min(renew_at_, round_at_);
}

bool Depot::routes(const std::string& topic) const {
  return std::ranges::count(topics_, topic) > 0;
}

std::string Depot::gap_in(const std::string& table) const {
  return gaps_ && gaps_->contains(table) ? gaps_->at(table) : "";
}

// Nobody works here before the first look at the tables, which may have to create them.
void Depot::renew_permit() {
  const std::string& name = login_.owner.info.name;
  clearance_ = workflows::clearance(around_.engine, name);
  workflows::Clearance passed = clearance_;
  if (passed.obstacle.empty() && !gaps_) {
    passed.obstacle = fmt::format("tmd is looking at its tables in \"{}\"", name);
  }
  permit_.set({std::move(passed), login_});
}

void Depot::start_round(xa::Time now) {
  busy_ = true;
  std::optional<xa::Time> prune_before;
  if (shortest_memory_ && gaps_ && now >= prune_at_) {
    prune_before = now - *shortest_memory_;
    prune_at_ = now + std::min<xa::Duration>(*shortest_memory_, kLongestPruneInterval);
  }
  pool_.push([this, now, prune_before, login = login_, warrant = clearance_.warrant,
              tables = doubts_tables_ ? tables_ : std::vector<xa::WorkTable>{},
              topics = gaps_ ? topics_ : std::vector<std::string>{}](Link& link) {
    Findings findings;
    if (!tables.empty()) findings.gaps.emplace();
    for (const xa::WorkTable& table : tables) {
      std::string gap = adapters::provide_table(login, warrant, table, true, link.stop());
      if (!gap.empty()) (*findings.gaps)[table.name] = std::move(gap);
    }
    try {
      if (!topics.empty()) findings.topics = count_topics(link.open(), topics);
      if (prune_before) prune_inbox_claims(link.open(), *prune_before);
    } catch (const xa::WorkError& error) {
      findings.failure = error.what();
    }
    return [this, now, findings = std::move(findings)](xa::Time ended) {
      end_round(findings, now, ended);
    };
  });
}

void Depot::end_round(Findings findings, xa::Time begun, xa::Time now) {
  busy_ = false;
  const bool first = !gaps_;
  const std::string& name = login_.owner.info.name;
  if (findings.gaps) {
    for (const auto& [table, gap] : *findings.gaps) {
      if (gap == gap_in(table)) continue;
      around_.say(xa::Severity::Error, fmt::format("the outbox on \"{}\": {}", name, gap));
    }
    gaps_ = std::move(findings.gaps);
  }
  if (findings.topics) {
    report_unrouted(*findings.topics);
    census_ = {begun, std::move(*findings.topics)};
  }
  if (!findings.failure.empty() && findings.failure != last_failure_) {
    around_.say(xa::Severity::Warning,
                fmt::format("could not count or prune the outbox's rows on \"{}\": {}", name,
                            findings.failure));
  }
  last_failure_ = findings.failure;
  doubts_tables_ = !findings.failure.empty() || (gaps_ && !gaps_->empty());
  round_at_ = now + std::max(doubts_tables_ ? kRoundAfterTrouble : kRoundInterval,
                             kRestPerRound * (now - begun));
  if (first) {
    hurried_ = true;
  } else {
    last_round_ = begun;
  }
}

void Depot::report_unrouted(const std::vector<TopicCount>& topics) {
  const std::set<std::string> known = std::exchange(unrouted_, {});
  for (const TopicCount& count : topics) {
    if (routes(count.topic)) continue;
    unrouted_.insert(count.topic);
    if (known.contains(count.topic)) continue;
    around_.say(xa::Severity::Warning,
                fmt::format("the topic \"{}\" on \"{}\" has no route, so its messages stay there",
                            count.topic, login_.owner.info.name));
  }
}

}  // namespace tmd::outbox
