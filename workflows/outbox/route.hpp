// workflows/outbox/route.hpp: one [outbox.NAME] of the config. It holds secrets.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <variant>

#include "workflows/http.hpp"
#include "workflows/retry.hpp"

namespace tmd::outbox {

// Of a topic or a key.
inline constexpr std::size_t kMaxNameSize = 255;

struct InboxTarget {
  std::string resource;
  std::chrono::seconds remember = std::chrono::days(30);

  friend bool operator==(const InboxTarget&, const InboxTarget&) = default;
};

struct HttpTarget {
  std::string url;
  workflows::HttpOptions options;
  std::string content_type;
  std::size_t concurrency = 16;

  friend bool operator==(const HttpTarget&, const HttpTarget&) = default;
};

struct AmqpTarget {
  std::string host;
  std::uint16_t port = 0;
  std::string vhost;
  std::string user;
  std::string password;
  bool secure = false;
  workflows::PeerTls tls;
  std::string exchange;
  std::string routing_key;
  std::string content_type;
  xa::Duration timeout = std::chrono::seconds(10);

  friend bool operator==(const AmqpTarget&, const AmqpTarget&) = default;
};

struct Rules {
  workflows::RetryPolicy retry;
  std::size_t max_payload = 1 << 20;
  xa::Duration poll{20};

  // These bound the relay's memory.
  std::size_t batch = 1000;
  std::size_t most_lanes = 100'000;
  std::size_t bytes_on_their_way = 8 << 20;

  friend bool operator==(const Rules&, const Rules&) = default;
};

struct Route {
  std::string name;
  std::string from;
  std::string topic;
  std::variant<InboxTarget, HttpTarget, AmqpTarget> to;
  std::string shown_to;  // without secrets
  Rules rules;

  friend bool operator==(const Route&, const Route&) = default;
};

}  // namespace tmd::outbox
