#include "tmd/workflows/call_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "transport/tls.hpp"

namespace tmd::daemon {
namespace {

constexpr std::int64_t kMaxAttempts = 1'000'000;
constexpr std::int64_t kMaxWaitMs = 24LL * 3600 * 1000;
constexpr std::size_t kMinSecretSize = 16;

std::optional<xa::Duration> read_wait(const settings::Section& section, std::string_view key) {
  const std::optional<std::int64_t> milliseconds = section.count(key, kMaxWaitMs);
  return milliseconds ? std::optional(xa::Duration(*milliseconds)) : std::nullopt;
}

// In lower case.
std::string header_name(const settings::Section& headers, const std::string& key) {
  constexpr auto kOwn = std::to_array<std::string_view>(
      {"authorization", "connection", "content-length", "content-type", "expect", "host",
       "idempotency-key", "transfer-encoding"});
  std::string name = key;
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != std::string::npos) {
    headers.refuse(key, "a header's name has only letters, digits, \"-\" and \"_\"");
  }
  if (name.starts_with("tmd-") || std::ranges::count(kOwn, name) > 0) {
    headers.refuse(key, "tmd sets this header itself",
                   name == "authorization" ? "Set authorization_file." : "");
  }
  return name;
}

}  // namespace

workflows::RetryPolicy read_retry_policy(const settings::Section& section,
                                         workflows::RetryPolicy inherited) {
  const std::optional<xa::Duration> first = read_wait(section, "backoff_ms");
  const std::optional<xa::Duration> longest = read_wait(section, "max_backoff_ms");
  if (first && longest && *longest < *first) {
    section.refuse("max_backoff_ms", "must not be less than backoff_ms");
  }
  return {static_cast<int>(section.count("attempts", kMaxAttempts).value_or(inherited.attempts)),
          first.value_or(inherited.first_pause),
          longest.value_or(std::max(inherited.longest_pause, first.value_or(xa::Duration{})))};
}

xa::Duration read_timeout(const settings::Section& section, xa::Duration inherited) {
  return read_wait(section, "timeout_ms").value_or(inherited);
}

workflows::PeerTls read_peer_tls(const settings::Section& section, workflows::PeerTls inherited) {
  if (section.text("certificate").has_value() != section.text("key").has_value()) {
    section.refuse(section.text("key") ? "key" : "certificate", "certificate and key go together");
  }
  transport::TlsContext trial;
  const auto read = [&](std::string_view key, auto use, std::string& into) {
    const std::optional<std::filesystem::path> file = section.path(key);
    if (!file) return;
    section.blaming(key, [&] { (trial.*use)(*file); });
    into = *file;
  };
  read("ca", &transport::TlsContext::trust, inherited.ca);
  read("certificate", &transport::TlsContext::use_certificate, inherited.certificate);
  read("key", &transport::TlsContext::use_key, inherited.key);
  return inherited;
}

workflows::HttpOptions read_http_options(const settings::Section& section,
                                         workflows::HttpOptions inherited) {
  const std::optional<std::string> secret = section.secret("secret_file");
  if (secret && secret->size() < kMinSecretSize) {
    section.refuse("secret_file", fmt::format("must hold at least {} bytes", kMinSecretSize),
                   "Make one with: openssl rand -hex 32");
  }
  if (const auto headers = section.section("headers")) {
    for (const std::string& name : headers->keys()) {
      inherited.headers[header_name(*headers, name)] = headers->text(name).value_or("");
    }
  }
  return {read_timeout(section, inherited.timeout), secret.value_or(inherited.secret),
          section.secret("authorization_file").value_or(inherited.authorization),
          read_peer_tls(section, std::move(inherited.tls)), std::move(inherited.headers)};
}

}  // namespace tmd::daemon
