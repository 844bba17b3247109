#include "adapters/mysql/connect.hpp"

#include <fmt/format.h>

#include "xa/problem.hpp"

namespace tmd::mysql {
namespace {

constexpr unsigned kSecondsToConnect = 10;

const char* unless_empty(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

void ask_for_tls(MYSQL* connection, const Endpoint& endpoint) {
  const my_bool verify = endpoint.tls == TlsMode::VerifyIdentity ? 1 : 0;
  mysql_ssl_set(connection, unless_empty(endpoint.tls_key), unless_empty(endpoint.tls_certificate),
                unless_empty(endpoint.tls_ca), nullptr, nullptr);
  mysql_options(connection, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verify);
}

}  // namespace

void connect(MYSQL* connection, const Endpoint& endpoint, unsigned long flags) {
  // Left to itself, the driver takes "localhost" for its default socket, whatever the port.
  const bool local = !endpoint.socket.empty();
  const unsigned protocol = local ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
  mysql_options(connection, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_options(connection, MYSQL_OPT_CONNECT_TIMEOUT, &kSecondsToConnect);
  if (endpoint.tls != TlsMode::Disabled) ask_for_tls(connection, endpoint);
  if (!mysql_real_connect(
          connection, local ? "localhost" : endpoint.host.c_str(), unless_empty(endpoint.user),
          endpoint.password ? endpoint.password->c_str() : nullptr, unless_empty(endpoint.database),
          endpoint.port, unless_empty(endpoint.socket), flags)) {
    throw xa::Problem(
        fmt::format("{} (error {})", mysql_error(connection), mysql_errno(connection)));
  }
  if (endpoint.tls != TlsMode::Disabled && mysql_get_ssl_cipher(connection) == nullptr) {
    throw xa::Problem(kNoTls);
  }
}

}  // namespace tmd::mysql
