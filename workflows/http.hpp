// workflows/http.hpp: an HTTP(S) call as sagas and the outbox describe it. adapters/http makes it.
#pragma once

#include <chrono>
#include <map>
#include <string>

#include "xa/time.hpp"

namespace tmd::workflows {

// Files, as PEM.
struct PeerTls {
  std::string ca;  // if empty, the system's authorities
  std::string certificate;
  std::string key;

  friend bool operator==(const PeerTls&, const PeerTls&) = default;
};

// How to call, whatever the URL. It holds secrets, so it belongs in no log or record.
struct HttpOptions {
  xa::Duration timeout = std::chrono::seconds(10);
  std::string secret;         // signs each request; if empty, none is signed
  std::string authorization;  // the value of that header
  PeerTls tls;
  std::map<std::string, std::string> headers;  // further ones, which are not signed

  friend bool operator==(const HttpOptions&, const HttpOptions&) = default;
};

struct HttpRequest {
  std::string method = "POST";  // a GET has no body
  std::string url;
  std::string idempotency_key;

  // {"topic", "bill"} becomes the header "Tmd-Topic: bill". Names are in lower case. Values are any
  // bytes, and are percent-encoded.
  std::map<std::string, std::string> labels;

  std::string content_type = "application/json";
  std::string body;
};

}  // namespace tmd::workflows
