#include "adapters/postgres/url.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <map>
#include <memory>

#include <fmt/format.h>
#include <libpq-fe.h>

#include "xa/problem.hpp"

namespace tmd::postgres {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

[[noreturn]] void refuse(std::string_view cause) {
  throw xa::Problem(fmt::format("invalid PostgreSQL URL: {}", cause), "",
                    "The form is postgresql://USER:PASSWORD@HOST:PORT/DATABASE?PARAMETER=VALUE.\n"
                    "Percent-encode special characters within a part, such as %40 for \"@\".");
}

// libpq quotes the URL, or the piece of it that it could not read.
std::string without_quotations(std::string_view message) {
  const std::size_t quotation = message.find(": \"");
  if (quotation != kNone) return std::string(message.substr(0, quotation));
  return std::string(message.substr(0, message.find_first_of("\"\n")));
}

// libpq ends the password at the first "@" or "/", and takes the rest for a host or a database.
bool has_stray_at_sign(std::string_view url) {
  url.remove_prefix(url.find("//") + 2);
  const std::size_t end = url.find_first_of("@/");
  if (end == kNone) return false;
  url.remove_prefix(end + 1);
  return url.substr(0, url.find('?')).find('@') != kNone;
}

// One for each host, where an empty one stands for the default.
void check_ports(std::string_view ports) {
  while (!ports.empty()) {
    const std::string_view piece = ports.substr(0, ports.find(','));
    ports.remove_prefix(std::min(ports.size(), piece.size() + 1));
    if (piece.empty()) continue;
    std::uint16_t port = 0;
    const auto [end, error] = std::from_chars(piece.begin(), piece.end(), port);
    if (error != std::errc() || end != piece.end() || port == 0) {
      refuse("the port is not between 1 and 65535");
    }
  }
}

}  // namespace

bool is_url(std::string_view text) {
  return text.starts_with("postgresql://") || text.starts_with("postgres://");
}

void check_url(const std::string& url) {
  if (!is_url(url)) refuse("it does not start with postgresql:// or postgres://");
  if (xa::printable(url) != url) refuse("it contains a control character");
  if (has_stray_at_sign(url)) refuse("there is an \"@\" behind the host");

  char* message = nullptr;
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(url.c_str(), &message), PQconninfoFree);
  const std::unique_ptr<char, decltype(&PQfreemem)> owner(message, PQfreemem);
  if (!options) refuse(message ? without_quotations(message) : "out of memory");
  std::map<std::string_view, std::string_view> given;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val) given[option->keyword] = option->val;
  }
  check_ports(given["port"]);

  // In its other modes libpq falls back to plain text, even after a failed verification.
  const bool insists = given["sslmode"] == "require" || given["sslmode"].starts_with("verify-");
  if (!insists && (given.contains("sslrootcert") || given.contains("sslcert"))) {
    refuse("a certificate needs sslmode=verify-full, verify-ca or require");
  }
}

}  // namespace tmd::postgres
