#include "tmd/config_etcd.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "transport/address.hpp"
#include "transport/tls.hpp"

namespace tmd::daemon {
namespace {

constexpr std::size_t kMaxEtcdName = 200;
constexpr std::int64_t kMaxLeaseSeconds = 600;
constexpr std::int64_t kMaxHistorySeconds = 7LL * 24 * 3600;

// In the order of etcd::Compaction.
constexpr auto kCompactions = std::to_array<std::string_view>({"auto", "always", "never"});

std::optional<std::string> short_text(const settings::Section& top, std::string_view key) {
  std::optional<std::string> text = top.text(key);
  if (text && text->size() > kMaxEtcdName) {
    top.refuse(key, fmt::format("must not be longer than {} bytes", kMaxEtcdName));
  }
  return text;
}

void require_both(const settings::Section& top, std::string_view one, std::string_view other) {
  if (top.text(one).has_value() == top.text(other).has_value()) return;
  if (top.text(other)) std::swap(one, other);
  top.refuse(one, fmt::format("needs {}", other));
}

std::string endpoint_of(const settings::Section& top, std::string url) {
  if (url.find('@') != std::string::npos) {
    top.refuse("etcd", "a URL must not hold a user or a password",
               "Set etcd_user and etcd_password_file.");
  }
  if (url.ends_with('/')) url.pop_back();
  for (const std::string_view scheme : {etcd::kSecureScheme, etcd::kPlainScheme}) {
    if (!url.starts_with(scheme)) continue;
    const auto place = transport::HostPort::parse(std::string_view(url).substr(scheme.size()));
    if (place && place->host.find_first_of("/?#, ") == std::string::npos) return url;
  }
  top.refuse("etcd", "each URL must be https://HOST:PORT or http://HOST:PORT");
}

bool crosses_network_in_clear(std::string_view endpoint) {
  if (!endpoint.starts_with(etcd::kPlainScheme)) return false;
  const auto address = transport::Address::numeric(endpoint.substr(etcd::kPlainScheme.size()));
  return !address || !address->is_loopback();
}

void read_etcd_tls(const settings::Section& top, etcd::Options& options) {
  const auto secure = [](const std::string& url) { return url.starts_with(etcd::kSecureScheme); };
  const bool all_secure = std::ranges::all_of(options.endpoints, secure);
  if (!all_secure && std::ranges::any_of(options.endpoints, secure)) {
    top.refuse("etcd", "mixes https:// and http://");
  }
  require_both(top, "etcd_certificate", "etcd_key");

  transport::TlsContext trial;
  const auto file = [&](std::string_view key, auto use) -> std::string {
    const std::optional<std::filesystem::path> path = top.path(key);
    if (!path) return {};
    if (!all_secure) top.refuse(key, "needs https:// URLs in etcd");
    top.blaming(key, [&] { (trial.*use)(*path); });
    return *path;
  };
  options.ca = file("etcd_ca", &transport::TlsContext::trust);
  options.certificate = file("etcd_certificate", &transport::TlsContext::use_certificate);
  options.key = file("etcd_key", &transport::TlsContext::use_key);
}

}  // namespace

std::optional<etcd::Options> read_etcd(const settings::Section& top) {
  const std::optional<std::set<std::string>> urls = top.names("etcd");
  if (!urls) {
    for (const std::string& key : top.keys()) {
      if (key.starts_with("etcd_")) top.refuse(key, "needs etcd, the list of its URLs");
    }
    return std::nullopt;
  }
  if (urls->empty()) top.refuse("etcd", "must list at least one URL");

  etcd::Options options;
  for (const std::string& url : *urls) options.endpoints.push_back(endpoint_of(top, url));
  options.prefix = short_text(top, "etcd_prefix").value_or(options.prefix);
  if (!options.prefix.ends_with('/')) options.prefix += '/';
  read_etcd_tls(top, options);

  require_both(top, "etcd_user", "etcd_password_file");
  options.user = top.text("etcd_user").value_or("");
  if (!options.user.empty() && std::ranges::any_of(options.endpoints, crosses_network_in_clear)) {
    top.refuse("etcd_user", "needs https:// URLs in etcd, or a loopback address");
  }
  options.password = top.secret("etcd_password_file").value_or("");
  if (const auto seconds = top.count("etcd_lease_seconds", kMaxLeaseSeconds)) {
    options.lease = std::chrono::seconds(*seconds);
  }
  if (const auto word = top.choice("etcd_compaction", kCompactions)) {
    options.compaction = static_cast<etcd::Compaction>(std::ranges::find(kCompactions, *word) -
                                                       kCompactions.begin());
  }
  if (const auto seconds = top.count("etcd_history_seconds", kMaxHistorySeconds)) {
    options.history = std::chrono::seconds(*seconds);
  }
  return options;
}

std::string read_member_name(const settings::Section& top) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  ::gethostname(host.data(), host.size() - 1);
  return short_text(top, "name").value_or(host.data());
}

}  // namespace tmd::daemon
