#include "tmd/outbox/service.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tmd/outbox/config.hpp"
#include "xa/outbox.pb.h"
#include "xa/problem.hpp"
#include "xa/wire.hpp"

namespace tmd::outbox {
namespace {

// Below tmctl's patience.
constexpr std::chrono::seconds kLongestCount{5};

constexpr std::size_t kParkedPage = 1000;

void fill(const std::string& route, const std::vector<ParkedMessage>& messages,
          wire::ParkedMessages& page) {
  for (const ParkedMessage& message : messages) {
    wire::ParkedMessages::Message& out = *page.add_messages();
    out.set_route(route);
    out.set_id(xa::utf8(message.id));
    out.set_key(xa::utf8(message.key));
    out.set_attempts(message.attempts);
    out.set_error(xa::utf8(message.error));
    out.set_age_ms(message.age.count());
    out.set_behind(message.behind);
  }
  if (messages.size() == kParkedPage) page.set_next(messages.back().row);
}

std::string consequence_of(Release release, const Route& route, bool all) {
  const std::string which =
      all ? fmt::format("Each parked message of \"{}\"", route.name) : std::string("The message");
  return release == Release::Retry
             ? which + " gets its attempts anew, still ahead of the rest of its key."
             : which + " is deleted and not tried again, and the rest of its key goes on.";
}

std::string summary_of(std::span<const std::string> ids) {
  constexpr std::size_t kNamed = 1000;
  const auto named = ids.first(std::min(ids.size(), kNamed));
  return fmt::format("{} in all: {}{}", ids.size(), fmt::join(named, " "),
                     ids.size() > kNamed ? " and more" : "");
}

}  // namespace

Service::Service(const Surroundings& surroundings, std::vector<Route> routes,
                 const xa::WorkLogins& logins)
    : routes_(std::move(routes)) {
  const auto permit_on = [&](const std::string& resource) -> const Permit& {
    return depots_.try_emplace(resource, surroundings, logins.at(resource), routes_)
        .first->second.permit();
  };
  for (const Route& route : routes_) {
    const auto* inbox = std::get_if<InboxTarget>(&route.to);
    couriers_.try_emplace(route.name, route, permit_on(route.from),
                          inbox ? &permit_on(inbox->resource) : nullptr, brake_, surroundings.say);
  }
}

void Service::ask_to_stop() {
  for (auto& [name, courier] : couriers_) courier.ask_to_stop();
  inquiries_.clear();
}

void Service::adopt(const xa::WorkLogins& logins) {
  for (auto& [name, depot] : depots_) depot.adopt(logins.at(name));
}

void Service::poll(xa::Time now) {
  for (auto& [name, depot] : depots_) depot.poll(now);
  while (!inquiries_.empty()) {
    const xa::Time asked = inquiries_.front().asked;
    const auto counted = [asked](const auto& one) { return one.second.has_counted_since(asked); };
    if (now < asked + kLongestCount && !std::ranges::all_of(depots_, counted)) return;
    const Inquiry inquiry = std::move(inquiries_.front());
    inquiries_.pop_front();
    inquiry.answer(status(now));
  }
}

xa::Time Service::alarm() const {
  xa::Time alarm = xa::kNever;
  for (const auto& [name, depot] : depots_) alarm = std::min(alarm, depot.alarm());
  return alarm;
}

wire::OutboxStatus Service::status(xa::Time now) const {
  wire::OutboxStatus status;
  for (const Route& route : routes_) {
    wire::OutboxStatus::Route& out = *status.add_routes();
    out.set_name(route.name);
    out.set_from(route.from);
    out.set_topic(route.topic);
    out.set_to(xa::utf8(route.shown_to));
    out.set_trouble(xa::utf8(trouble_of(route)));
    out.set_delivered(couriers_.at(route.name).deliveries());
    out.set_failures(couriers_.at(route.name).failures());
    const std::optional<Depot::Census>& census = depots_.at(route.from).census();
    if (!census) continue;
    out.set_counted_ms_ago((now - census->begun).count());
    const auto count = std::ranges::find(census->topics, route.topic, &TopicCount::topic);
    if (count == census->topics.end()) continue;
    out.set_backlog(count->messages);
    out.set_aside(count->aside);
    out.set_parked(count->parked);
    out.set_oldest_ms(count->oldest.count());
  }
  for (const auto& [name, depot] : depots_) {
    const std::optional<Depot::Census>& census = depot.census();
    if (!census) continue;
    for (const TopicCount& count : census->topics) {
      if (depot.routes(count.topic)) continue;
      wire::OutboxStatus::Unrouted& out = *status.add_unrouted();
      out.set_resource(name);
      out.set_topic(xa::utf8(count.topic));
      out.set_backlog(count.messages);
      out.set_oldest_ms(count.oldest.count());
    }
  }
  return status;
}

void Service::fresh_status(std::function<void(const wire::OutboxStatus&)> answer, xa::Time now) {
  for (auto& [name, depot] : depots_) depot.count_anew();
  inquiries_.push_back({now, std::move(answer)});
}

void Service::list_parked(const wire::ParkedRequest& request,
                          const std::function<void(const wire::ParkedMessages&)>& answer) {
  const Route* route = route_named(request.route());
  if (!route) {
    wire::ParkedMessages page;
    page.set_refusal(kNoSuchRoute);
    return answer(page);
  }
  depots_.at(route->from).push([route, request, answer](Link& link) {
    wire::ParkedMessages page;
    try {
      fill(route->name,
           outbox::list_parked(link.open(), route->topic, request.failing(), request.after(),
                               kParkedPage),
           page);
    } catch (const xa::WorkError& error) {
      page.set_refusal(xa::utf8(error.what()));
    }
    return [answer, page = std::move(page)](xa::Time) { answer(page); };
  });
}

recovery::Plan Service::plan(Release release, const std::string& target) {
  const std::size_t slash = target.find('/');
  if (slash == std::string::npos) return {{"the target is ROUTE/ID, or ROUTE/* for all"}};
  const Route* route = route_named(target.substr(0, slash));
  if (!route) return {{kNoSuchRoute}};
  const std::string name = target.substr(slash + 1);
  const std::optional<std::string> id = name == "*" ? std::nullopt : std::optional(name);

  const auto released = std::make_shared<std::vector<std::string>>();
  const auto act = [this, route, id, release, released](const recovery::Plan::Done& done,
                                                        xa::Time) {
    depots_.at(route->from).push([this, route, id, release, released, done](Link& link) {
      std::string failure;
      try {
        *released = release_parked(link.open(), route->topic, id, release);
        if (released->empty()) {
          failure = id ? "the route has no parked message with that id" : "none is parked";
        }
      } catch (const xa::WorkError& error) {
        failure = error.kind == xa::WorkError::Kind::Unknown ? xa::kMayHaveHappened : "";
        failure += error.what();
      }
      return [this, route, release, done, failure](xa::Time now) {
        Courier& courier = couriers_.at(route->name);
        release == Release::Retry ? courier.look_at_parked() : courier.begin_anew();
        depots_.at(route->from).count_anew();
        done(failure, now);
      };
    });
  };
  return {{.consequence = consequence_of(release, *route, !id)}, act, [released] {
            return summary_of(*released);
          }};
}

const Route* Service::route_named(const std::string& name) const {
  const auto route = std::ranges::find(routes_, name, &Route::name);
  return route == routes_.end() ? nullptr : &*route;
}

std::string Service::trouble_of(const Route& route) const {
  std::vector<std::string> resources{route.from};
  if (const auto* inbox = std::get_if<InboxTarget>(&route.to)) resources.push_back(inbox->resource);
  for (const std::string& resource : resources) {
    const Depot& depot = depots_.at(resource);
    std::string trouble = depot.permit().clearance().obstacle;
    for (const xa::WorkTable& table : tables_in(depot.permit().login().owner.info, {route})) {
      if (trouble.empty()) trouble = depot.gap_in(table.name);
    }
    if (!trouble.empty()) return fmt::format("on \"{}\": {}", resource, trouble);
  }
  return couriers_.at(route.name).trouble();
}

}  // namespace tmd::outbox
