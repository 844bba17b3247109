#include "tmd/outbox/courier.hpp"

#include <fmt/format.h>

#include "adapters/amqp/publisher.hpp"
#include "adapters/outbox/inbox.hpp"
#include "adapters/outbox/sql_source.hpp"
#include "adapters/outbox/webhook.hpp"
#include "tmd/outbox/porter.hpp"

namespace tmd::outbox {
namespace {

// So that it sees an operator's command, or the end of its permit, soon.
constexpr xa::Duration kLongestWait{100};

constexpr xa::Duration kFirstRestartPause{20};
constexpr xa::Duration kLongestRestartPause{2000};

// A destination that comes and goes gets a line in the log only so often.
constexpr std::chrono::seconds kBetweenComplaints{10};

}  // namespace

Courier::Courier(Route route, const Permit& source, const Permit* inbox, const Brake& brake,
                 Say say)
    : route_(std::move(route)),
      source_(source),
      inbox_(inbox),
      brake_(brake),
      say_(std::move(say)),
      thread_([this](const std::stop_token& stop) { work(stop); }) {}

std::string Courier::trouble() const {
  const std::scoped_lock lock(mutex_);
  return trouble_;
}

// Only differences of it matter. The day puts it well after the zero that means "at once".
xa::Time Courier::now() {
  const auto running = std::chrono::steady_clock::now().time_since_epoch();
  return xa::Time(std::chrono::floor<xa::Duration>(running) + std::chrono::days(1));
}

void Courier::parked(const Failure& failure) {
  say_(xa::Severity::Warning, fmt::format("route \"{}\" has parked message {}: {}", route_.name,
                                          failure.id, failure.reason));
}

std::unique_ptr<Destination> Courier::make_destination(const std::stop_token& stop) const {
  if (const auto* target = std::get_if<HttpTarget>(&route_.to)) {
    return make_webhook(*target, route_.topic, stop);
  }
  if (const auto* target = std::get_if<AmqpTarget>(&route_.to)) {
    return std::make_unique<Porter>(amqp::make_publisher(*target, route_.topic, stop), stop);
  }
  const auto link = std::make_shared<Link>(*inbox_, stop);
  return std::make_unique<Porter>(
      make_inbox_carrier([link]() -> xa::WorkConnection& { return link->open(); }, route_.topic,
                         std::get<InboxTarget>(route_.to).remember),
      stop);
}

void Courier::work(const std::stop_token& stop) {
  const std::unique_ptr<Destination> destination = make_destination(stop);
  for (int restarts = 0; !stop.stop_requested();) {
    const xa::Time began = now();
    const bool permitted = source_.clearance().obstacle.empty();
    try {
      if (permitted) relay(*destination, stop);
    } catch (const std::runtime_error& error) {
      if (stop.stop_requested()) return;
      report(fmt::format("its source fails: {}", error.what()));
    }
    restarts = permitted && now() < began + kLongestRestartPause ? restarts + 1 : 0;
    const xa::Time until = now() + xa::backoff(restarts, kFirstRestartPause, kLongestRestartPause);
    while ((on_their_way_ > 0 || now() < until) && !stop.stop_requested()) {
      collect(*destination, kFirstRestartPause);
    }
  }
}

// The next round leaves before the last one's rows are deleted, so both databases work at once.
void Courier::relay(Destination& destination, const std::stop_token& stop) {
  Link link(source_, stop);
  const xa::Warrant warrant = source_.warrant();
  const std::unique_ptr<Source> source = claim_source(link.open(), warrant.log, route_.topic);
  Relay relay(route_.rules, destination.manner(), *source, *this);
  while (!stop.stop_requested() && source_.warrant() == warrant && !begin_anew_.exchange(false)) {
    wait_for_brake(stop);
    if (std::vector<Parcel> parcels = relay.take(); !parcels.empty()) {
      on_their_way_ += parcels.size();
      destination.send(std::move(parcels));
    }
    if (look_at_parked_.exchange(false)) relay.look_at_parked();
    relay.tend();
    report(relay.trouble());
    const xa::Time time = now();
    const xa::Duration wait = std::clamp(relay.alarm(), time, time + kLongestWait) - time;
    for (const Outcome& outcome : collect(destination, wait)) relay.settle(outcome);
  }
  while (on_their_way_ > 0 && !stop.stop_requested()) {
    for (const Outcome& outcome : collect(destination, kLongestWait)) relay.settle(outcome);
  }
  wait_for_brake(stop);
  relay.write();
}

std::vector<Outcome> Courier::collect(Destination& destination, xa::Duration wait) {
  std::vector<Outcome> outcomes = destination.collect(wait);
  on_their_way_ -= outcomes.size();
  return outcomes;
}

// What follows it sends only what was read before, and deletes only what had arrived before.
void Courier::wait_for_brake(const std::stop_token& stop) const {
  while (brake_ > 0 && !stop.stop_requested()) std::this_thread::sleep_for(xa::Duration{1});
}

void Courier::report(const std::string& trouble) {
  {
    const std::scoped_lock lock(mutex_);
    trouble_ = trouble;
  }
  if (trouble.empty()) {
    if (!std::exchange(complained_, false)) return;
    say_(xa::Severity::Info, fmt::format("route \"{}\" works again", route_.name));
  } else if (!complained_ && now() >= quiet_until_) {
    complained_ = true;
    quiet_until_ = now() + kBetweenComplaints;
    say_(xa::Severity::Warning, fmt::format("route \"{}\" is held up: {}", route_.name, trouble));
  }
}

}  // namespace tmd::outbox
