#include "adapters/amqp/url.hpp"

#include <amqp.h>

#include <algorithm>

#include "xa/problem.hpp"

namespace tmd::amqp {

bool is_url(std::string_view text) {
  return text.starts_with("amqp://") || text.starts_with("amqps://");
}

outbox::AmqpTarget parse_url(std::string url) {
  // The library would take localhost for a missing one.
  const std::size_t host =
      url.find('@') == std::string::npos ? url.find("//") + 2 : url.find('@') + 1;
  const bool has_host = host < url.size() && url[host] != ':' && url[host] != '/';
  amqp_connection_info parts{};
  if (!has_host || url.find("%00") != std::string::npos || std::ranges::count(url, '@') > 1 ||
      amqp_parse_url(url.data(), &parts) != AMQP_STATUS_OK || parts.port < 1) {
    throw xa::Problem("invalid AMQP URL", "",
                      "The form is amqp://USER:PASSWORD@HOST:PORT/VHOST, or amqps:// for TLS.\n"
                      "Percent-encode special characters within a part, such as %40 for \"@\".");
  }
  return {.host = parts.host,
          .port = static_cast<std::uint16_t>(parts.port),
          .vhost = *parts.vhost != '\0' ? parts.vhost : "/",
          .user = parts.user,
          .password = parts.password,
          .secure = parts.ssl != 0};
}

}  // namespace tmd::amqp
