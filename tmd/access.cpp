#include "tmd/access.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <system_error>

#include "xa/wire.hpp"

namespace tmd::daemon {
namespace {

Admission judge(Caller caller, std::string account, bool application, std::string_view table) {
  if (caller.admin || application) return {std::move(caller), "", std::move(account)};
  std::string refusal =
      fmt::format("{0} is in neither {1}.applications nor {1}.admins", caller.identity, table);
  return {std::move(caller), std::move(refusal)};
}

std::set<std::string> sagas_where(const Config& config, auto lets_in) {
  std::set<std::string> names;
  for (const auto& [name, access] : config.saga_access) {
    if (lets_in(access)) names.insert(name);
  }
  return names;
}

Admission admit_local(int socket, const Config& config) try {
  const LocalAccess& access = config.access;
  const PeerCredentials peer = PeerCredentials::of(socket);
  const bool admin = peer.user == 0 || peer.user == ::geteuid() || access.admins.include(peer);
  const auto named = [&](const SagaAccess& saga) { return saga.users.include(peer); };
  return judge(
      {xa::utf8(peer.str()), admin, access.snapshots.include(peer), sagas_where(config, named)},
      fmt::format("uid {}", peer.user), !access.applications || access.applications->include(peer),
      "access");
} catch (const std::system_error& error) {
  return {{"an unknown user"}, fmt::format("could not read its credentials: {}", error.what())};
}

}  // namespace

Admission admit(const transport::Stream& stream, const Config& config,
                std::optional<TcpConfig> Config::*table) {
  if (transport::Address::local_end(stream.socket()).is_unix()) {
    return admit_local(stream.socket(), config);
  }
  const std::string place = transport::Address::remote_end(stream.socket()).str();
  const std::optional<TcpConfig>& port = config.*table;
  if (!stream.is_tls() || !port || !port->tls) return {{"anonymous at " + place}, "", "anonymous"};

  const TlsAccess& access = *port->tls;
  const std::string name = stream.certificate_name();
  std::string account = fmt::format("certificate \"{}\"", xa::printable(name));
  const auto named = [&](const SagaAccess& saga) { return saga.certificates.contains(name); };
  Caller caller{fmt::format("{} at {}", account, place), access.admins.contains(name),
                access.snapshots.contains(name), sagas_where(config, named)};
  if (name.empty()) return {caller, "a certificate needs one common name, or a DNS name"};
  return judge(std::move(caller), std::move(account),
               !access.applications || access.applications->contains(name),
               table == &Config::tcp ? "tcp" : "http");
}

std::string name_of(const std::string& application, const Caller& caller) {
  return application.empty() ? caller.identity
                             : fmt::format("{}, {}", application, caller.identity);
}

}  // namespace tmd::daemon
