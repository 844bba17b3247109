#include "adapters/mysql/url.hpp"

#include <charconv>
#include <map>
#include <memory>

#include <fmt/format.h>
#include <uriparser/Uri.h>

#include "xa/problem.hpp"

namespace tmd::mysql {
namespace {

[[noreturn]] void refuse(std::string_view cause) {
  throw xa::Problem(fmt::format("invalid MySQL URL: {}", cause), "",
                    "The form is mysql://USER:PASSWORD@HOST:PORT/DATABASE?socket=PATH.\n"
                    "Percent-encode special characters within a part, such as %40 for \"@\".");
}

std::string_view view(const UriTextRangeA& range) { return {range.first, range.afterLast}; }

std::string decode(std::string_view encoded) {
  std::string text(encoded);
  text.resize(uriUnescapeInPlaceA(text.data()) - text.data());
  return text;
}

void read_user(std::string_view user_info, Endpoint& endpoint) {
  const std::size_t colon = user_info.find(':');
  endpoint.user = decode(user_info.substr(0, colon));
  if (colon != std::string_view::npos) endpoint.password = decode(user_info.substr(colon + 1));
}

void read_port(std::string_view digits, Endpoint& endpoint) {
  if (digits.empty()) return;
  const auto error =
      std::from_chars(digits.data(), digits.data() + digits.size(), endpoint.port).ec;
  if (error != std::errc() || endpoint.port == 0) refuse("the port is not between 1 and 65535");
}

TlsMode tls_mode(std::string_view name) {
  if (name == "VERIFY_IDENTITY") return TlsMode::VerifyIdentity;
  if (name == "REQUIRED") return TlsMode::Required;
  if (name != "DISABLED") refuse("ssl-mode must be VERIFY_IDENTITY, REQUIRED or DISABLED");
  return TlsMode::Disabled;
}

void read_parameters(const UriTextRangeA& query, Endpoint& endpoint) {
  if (view(query).empty()) return;
  UriQueryListA* list = nullptr;
  if (uriDissectQueryMallocExA(&list, nullptr, query.first, query.afterLast, URI_FALSE,
                               URI_BR_DONT_TOUCH) != URI_SUCCESS) {
    refuse("its parameters are malformed");
  }
  const std::unique_ptr<UriQueryListA, decltype(&uriFreeQueryListA)> owner(list, uriFreeQueryListA);
  std::string mode;
  const std::map<std::string_view, std::string*> parameters{{"socket", &endpoint.socket},
                                                            {"ssl-mode", &mode},
                                                            {"ssl-ca", &endpoint.tls_ca},
                                                            {"ssl-cert", &endpoint.tls_certificate},
                                                            {"ssl-key", &endpoint.tls_key}};
  for (const UriQueryListA* item = list; item != nullptr; item = item->next) {
    const auto known = parameters.find(item->key);
    if (known == parameters.end()) refuse(fmt::format("unknown parameter \"{}\"", item->key));
    std::string& value = *known->second;
    if (!value.empty()) refuse(fmt::format("parameter \"{}\" is given twice", item->key));
    value = item->value ? item->value : "";
    if (&value == &mode) {
      endpoint.tls = tls_mode(mode);
    } else if (!value.starts_with('/')) {
      refuse(fmt::format("parameter \"{}\" needs an absolute path", item->key));
    }
  }
}

// A file that the mode would ignore means that the user expects more than the mode gives.
void check_tls(const Endpoint& endpoint) {
  if (!endpoint.tls_ca.empty() && endpoint.tls != TlsMode::VerifyIdentity) {
    refuse("ssl-ca needs ssl-mode=VERIFY_IDENTITY");
  }
  if (endpoint.tls_certificate.empty() != endpoint.tls_key.empty()) {
    refuse("ssl-cert and ssl-key go together");
  }
  if (!endpoint.tls_key.empty() && endpoint.tls == TlsMode::Disabled) {
    refuse("ssl-cert needs ssl-mode=VERIFY_IDENTITY or REQUIRED");
  }
}

}  // namespace

bool is_url(std::string_view text) {
  return text.starts_with("mysql://") || text.starts_with("mariadb://");
}

Endpoint parse_url(std::string_view url) {
  if (!is_url(url)) refuse("it does not start with mysql:// or mariadb://");
  if (url.find("%00") != std::string_view::npos) refuse("it contains %00");

  UriUriA uri;
  const char* stop = url.data();
  if (uriParseSingleUriExA(&uri, url.data(), url.data() + url.size(), &stop) != URI_SUCCESS) {
    refuse(fmt::format("syntax error at character {}", stop - url.data() + 1));
  }
  const std::unique_ptr<UriUriA, decltype(&uriFreeUriMembersA)> owner(&uri, uriFreeUriMembersA);

  // A "/", "?" or "#" in a password ends the host early, and the rest of it lands in other parts.
  const std::size_t last_at = url.rfind('@');
  if (last_at != std::string_view::npos && url.data() + last_at != uri.userInfo.afterLast) {
    refuse("there is an \"@\" behind the host");
  }
  if (uri.fragment.first != nullptr) refuse("it contains \"#\"");
  if (uri.pathHead != uri.pathTail) refuse("there is a \"/\" behind the database");

  Endpoint endpoint;
  read_user(view(uri.userInfo), endpoint);
  if (!view(uri.hostText).empty()) endpoint.host = decode(view(uri.hostText));
  read_port(view(uri.portText), endpoint);
  if (uri.pathHead != nullptr) endpoint.database = decode(view(uri.pathHead->text));
  read_parameters(uri.query, endpoint);
  check_tls(endpoint);
  return endpoint;
}

}  // namespace tmd::mysql
