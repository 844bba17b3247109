// adapters/mysql/url.hpp: mysql://USER:PASSWORD@HOST:PORT/DATABASE?socket=PATH, taken apart.
//
// Invariant: no error shows a password, or a piece of one that was not percent-encoded.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tmd::mysql {

enum class TlsMode {
  Disabled,

  // The driver goes on in plain text if the server has no TLS, so ask kTlsCipherQuery first thing.
  Required,

  VerifyIdentity,
};

// One row, whose second column is empty without TLS.
inline constexpr const char* kTlsCipherQuery = "SHOW SESSION STATUS LIKE 'Ssl_cipher'";
inline constexpr const char* kNoTls = "the URL asks for TLS, and the server does not offer it";

struct Endpoint {
  std::string host = "localhost";  // an IPv6 address has no brackets
  std::uint16_t port = 3306;
  std::string socket;  // if not empty, used in place of host and port
  std::string user;
  std::optional<std::string> password;
  std::string database;
  TlsMode tls = TlsMode::Disabled;
  std::string tls_ca;
  std::string tls_certificate;
  std::string tls_key;

  friend bool operator==(const Endpoint&, const Endpoint&) = default;
};

// Whether it starts with mysql:// or mariadb://.
bool is_url(std::string_view text);

// Every part is optional. Throws xa::Problem.
Endpoint parse_url(std::string_view url);

}  // namespace tmd::mysql
