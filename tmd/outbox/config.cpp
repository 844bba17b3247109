#include "tmd/outbox/config.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/amqp/url.hpp"
#include "adapters/guard/sql.hpp"
#include "adapters/http/caller.hpp"
#include "adapters/outbox/tables.hpp"
#include "tmd/workflows/call_settings.hpp"

namespace tmd::outbox {
namespace {

using settings::Section;

constexpr std::string_view kResourcePrefix = "resource:";
constexpr const char* kAnyContent = "application/octet-stream";
constexpr std::int64_t kMaxPayloadBytes = 64 << 20;
constexpr std::int64_t kMaxPollMs = 5000;
constexpr std::int64_t kMaxConcurrency = 256;

void allow_keys(const Section& section, std::vector<std::string_view> own,
                std::initializer_list<Section::Words> shared = {}) {
  own.insert(own.begin(), {"from", "topic", "to", "max_payload_bytes", "poll_ms"});
  own.insert(own.end(), daemon::kRetryKeys.begin(), daemon::kRetryKeys.end());
  for (const Section::Words keys : shared) own.insert(own.end(), keys.begin(), keys.end());
  section.allow_only(own);
}

std::string short_text(const Section& section, std::string_view key, const std::string& otherwise) {
  std::string text = section.text(key).value_or(otherwise);
  if (text.size() > kMaxNameSize) {
    section.refuse(key, fmt::format("must not be longer than {} bytes", kMaxNameSize));
  }
  return text;
}

void require_tables(const Section& section, std::string_view key, const std::string& resource,
                    const xa::WorkLogins& logins) {
  if (logins.contains(resource)) return;
  section.refuse(key, "must name a resource on PostgreSQL, MySQL or MariaDB",
                 "That is a NAME of [resources.NAME], and one without witness = false.");
}

void refuse_idle_tls(const Section& section) {
  for (const std::string_view key : daemon::kPeerTlsKeys) {
    if (section.text(key)) section.refuse(key, "needs https:// or amqps:// in \"to\"");
  }
}

InboxTarget read_inbox(const Section& section, const std::string& to,
                       const xa::WorkLogins& logins) {
  allow_keys(section, {"remember_seconds"});
  InboxTarget target{to.substr(kResourcePrefix.size())};
  require_tables(section, "to", target.resource, logins);
  if (const auto seconds = section.count("remember_seconds", settings::kTenYearsInSeconds)) {
    target.remember = std::chrono::seconds(*seconds);
  }
  return target;
}

HttpTarget read_webhook(const Section& section, const std::string& to) {
  allow_keys(section, {"content_type", "concurrency"},
             {daemon::kHttpCallKeys, daemon::kPeerTlsKeys});
  section.blaming("to", [&] { http::check_url(to); });
  if (!to.starts_with("https://")) refuse_idle_tls(section);
  HttpTarget target{to, daemon::read_http_options(section),
                    short_text(section, "content_type", kAnyContent)};
  target.concurrency = section.count("concurrency", kMaxConcurrency).value_or(target.concurrency);
  return target;
}

AmqpTarget read_broker(const Section& section, const std::string& to, const std::string& topic) {
  allow_keys(section, {"exchange", "routing_key", "content_type", "password_file", "timeout_ms"},
             {daemon::kPeerTlsKeys});
  AmqpTarget target = section.blaming("to", [&] { return amqp::parse_url(to); });
  target.password = section.secret("password_file").value_or(target.password);
  if (!target.secure) refuse_idle_tls(section);
  target.tls = daemon::read_peer_tls(section);
  target.exchange = short_text(section, "exchange", "");
  target.routing_key = short_text(section, "routing_key", topic);
  target.content_type = short_text(section, "content_type", kAnyContent);
  target.timeout = daemon::read_timeout(section, target.timeout);
  return target;
}

void read_destination(const Section& section, const xa::WorkLogins& logins, Route& route) {
  const std::string to = section.required_text("to");
  if (to.starts_with(kResourcePrefix)) {
    route.to = read_inbox(section, to, logins);
    route.shown_to = to;
  } else if (http::is_url(to)) {
    route.to = read_webhook(section, to);
    route.shown_to = http::origin_of(to);
  } else if (amqp::is_url(to)) {
    const AmqpTarget& broker = route.to.emplace<AmqpTarget>(read_broker(section, to, route.topic));
    const bool bracketed = broker.host.find(':') != std::string::npos;
    route.shown_to = fmt::format("amqp{}://{}:{}", broker.secure ? "s" : "",
                                 bracketed ? '[' + broker.host + ']' : broker.host, broker.port);
  } else {
    section.refuse("to", "must start with resource:, https://, http://, amqps:// or amqp://");
  }
}

Route read_route(const std::string& name, const Section& section, const xa::WorkLogins& logins) {
  Route route{name, section.required_text("from"),
              short_text(section, "topic", section.required_text("topic"))};
  require_tables(section, "from", route.from, logins);
  read_destination(section, logins, route);
  Rules& rules = route.rules;
  rules.retry = daemon::read_retry_policy(section);
  rules.max_payload =
      section.count("max_payload_bytes", kMaxPayloadBytes).value_or(rules.max_payload);
  rules.poll = xa::Duration(section.count("poll_ms", kMaxPollMs).value_or(rules.poll.count()));
  return route;
}

}  // namespace

std::vector<Route> read_routes(const Section& top, const xa::WorkLogins& logins) {
  std::vector<Route> routes;
  const std::optional<Section> all = top.section("outbox");
  if (!all) return routes;
  for (const std::string& name : all->keys()) {
    if (!xa::is_resource_name(name)) {
      all->refuse(xa::printable(name),
                  fmt::format("a route's name has 1 to {} letters, digits, \"_\" and \"-\"",
                              xa::kMaxResourceName));
    }
    const std::optional<Section> section = all->section(name);
    if (!section) continue;
    Route route = read_route(name, *section, logins);
    for (const Route& other : routes) {
      if (other.from != route.from || other.topic != route.topic) continue;
      section->refuse("topic", fmt::format("the route \"{}\" has it already", other.name),
                      "For two destinations, publish under two topics, or use an exchange.");
    }
    routes.push_back(std::move(route));
  }
  return routes;
}

std::vector<xa::WorkTable> tables_in(const xa::ResourceInfo& resource,
                                     const std::vector<Route>& routes) {
  const auto leads_here = [&](const Route& route) {
    const auto* inbox = std::get_if<InboxTarget>(&route.to);
    return inbox && inbox->resource == resource.name;
  };
  std::vector<xa::WorkTable> tables;
  if (std::ranges::count(routes, resource.name, &Route::from) > 0) {
    tables.push_back(outbox_table(resource));
  }
  if (std::ranges::any_of(routes, leads_here)) {
    tables.push_back(inbox_table(resource));
    tables.push_back(guard::Sql(resource.dialect, resource.schema).work_table());
    tables.back().application_rights = guard::Sql::kRights;
  }
  return tables;
}

}  // namespace tmd::outbox
