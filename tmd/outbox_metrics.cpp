#include "tmd/outbox_metrics.hpp"

#include <map>

#include "tmd/outbox/service.hpp"
#include "xa/outbox.pb.h"

namespace tmd::daemon {

void expose_outbox(Exposition& out, const outbox::Service& routes, xa::Time now) {
  using Route = wire::OutboxStatus::Route;
  const wire::OutboxStatus status = routes.status(now);
  const auto each = [&](auto value) {
    for (const Route& route : status.routes()) {
      out.sample("route", route.name(), std::invoke(value, route));
    }
  };
  const auto seconds = [](std::int64_t milliseconds) {
    return Histogram::Seconds(xa::Duration(milliseconds)).count();
  };
  out.gauge("tmd_outbox_route_up", "0 while the route as a whole is held up.");
  each([](const Route& route) { return route.trouble().empty(); });
  out.gauge("tmd_outbox_backlog", "Messages that are committed and not delivered.");
  each(&Route::backlog);
  out.gauge("tmd_outbox_parked", "Messages that wait for an operator.");
  each(&Route::parked);
  out.gauge("tmd_outbox_oldest_age_seconds", "Of the backlog; 0 if there is none.");
  each([&](const Route& route) {
    return route.backlog() > 0 ? seconds(route.oldest_ms() + route.counted_ms_ago()) : 0;
  });
  out.counter("tmd_outbox_delivered_total", "Deliveries by this incarnation, with repeats.");
  each(&Route::delivered);
  out.counter("tmd_outbox_failures_total", "Attempts of this incarnation that have failed.");
  each(&Route::failures);

  // Applications choose the topics, so a topic is no label.
  std::map<std::string, std::uint64_t> unrouted;
  for (const Route& route : status.routes()) unrouted.try_emplace(route.from());
  for (const auto& topic : status.unrouted()) unrouted[topic.resource()] += topic.backlog();
  out.gauge("tmd_outbox_unrouted", "Messages whose topic has no route.");
  for (const auto& [resource, count] : unrouted) out.sample("resource", resource, count);
}

}  // namespace tmd::daemon
