// adapters/http/signature.hpp: the headers that say what a request is, and prove who sent it.
//
//   Tmd-Signature: t=SECONDS,v1=HEX
//
// HEX is the HMAC-SHA256 of these lines and then the body: SECONDS; the Idempotency-Key; and
// "tmd-NAME:VALUE" for each other Tmd- header, as sent, sorted by its name in lower case; and an
// empty line. No value can hold a line break, so no two requests share a text.
#pragma once

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "workflows/http.hpp"

namespace tmd::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

// Without a secret there is no signature among them.
Headers signed_headers(const workflows::HttpRequest& request, const std::string& secret,
                       std::chrono::sys_seconds now);

}  // namespace tmd::http
