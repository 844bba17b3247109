#include "tmd/access.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <system_error>

#include "xa/wire.hpp"

namespace tmd::daemon {
namespace {

Admission judge(Caller caller, bool application, std::string_view table) {
  if (caller.admin || application) return {std::move(caller)};
  std::string refusal =
      fmt::format("{0} is in neither {1}.applications nor {1}.admins", caller.identity, table);
  return {std::move(caller), std::move(refusal)};
}

Admission admit_local(int socket, const LocalAccess& access) try {
  const PeerCredentials peer = PeerCredentials::of(socket);
  const bool admin = peer.user == 0 || peer.user == ::geteuid() || access.admins.include(peer);
  return judge({xa::utf8(peer.str()), admin},
               !access.applications || access.applications->include(peer), "access");
} catch (const std::system_error& error) {
  return {{"an unknown user"}, fmt::format("could not read its credentials: {}", error.what())};
}

}  // namespace

Admission admit(const transport::Stream& stream, const Config& config) {
  if (transport::Address::local_end(stream.socket()).is_unix()) {
    return admit_local(stream.socket(), config.access);
  }
  const std::string place = transport::Address::remote_end(stream.socket()).str();
  if (!stream.is_tls() || !config.tcp || !config.tcp->tls) return {{"anonymous at " + place}};

  const TlsAccess& access = *config.tcp->tls;
  const std::string name = stream.certificate_name();
  Caller caller{fmt::format("certificate \"{}\" at {}", xa::printable(name), place),
                access.admins.contains(name)};
  if (name.empty()) return {caller, "a certificate needs one common name, or a DNS name"};
  return judge(std::move(caller), !access.applications || access.applications->contains(name),
               "tcp");
}

}  // namespace tmd::daemon
