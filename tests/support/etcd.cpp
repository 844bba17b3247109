// tests/support/etcd.cpp: runs etcd and etcdctl.
#include "tests/support/etcd.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <csignal>
#include <cstdlib>
#include <stdexcept>

#include "journal/etcd/client.hpp"
#include "journal/etcd/election.hpp"

namespace tmd::test {
namespace {

std::string etcd_program(const std::string& name) {
  const char* servers = std::getenv("TMD_TEST_SERVERS");
  const char* prefix = std::getenv("TMD_TEST_ETCD_PREFIX");
  if (servers && prefix && std::string_view(servers) == "other") {
    return std::filesystem::path(prefix) / "bin" / name;
  }
  const std::filesystem::path unpacked = build_dir() / "tools" / name;
  return std::filesystem::exists(unpacked) ? unpacked.string() : name;
}

etcd::Options access_to(const EtcdCluster& cluster) {
  etcd::Options access;
  for (const EtcdMember& member : cluster.members) access.endpoints.push_back(member.url());
  if (const std::optional<TlsOptions>& tls = cluster.options.tls) {
    std::tie(access.ca, access.certificate, access.key) =
        std::tie(tls->ca, tls->certificate, tls->key);
  }
  return access;
}

// Waits out an election.
etcd::api::Entries entries_in(const EtcdCluster& cluster, const std::string& key,
                              const std::string& end = {}) {
  etcd::Cluster shared(access_to(cluster));
  etcd::Client client(shared);
  client.give_up_at(etcd::Steady::now() + kPatience);
  etcd::api::Txn txn;
  *txn.add_then() = etcd::get(key, end);
  return client.run(txn).results(0).got();
}

}  // namespace

EtcdMember::EtcdMember(const EtcdCluster& cluster) : Service(SIGTERM), cluster_(cluster) {
  if (cluster.options.peers_by_proxy) peer_link.emplace(peer_port_.number());
}

std::string EtcdMember::url_at(std::uint16_t port) const {
  return fmt::format("{}://127.0.0.1:{}", cluster_.options.tls ? "https" : "http", port);
}

Command EtcdMember::prepare_launch() {
  const EtcdOptions& options = cluster_.options;
  std::vector<std::string> peers;
  for (const EtcdMember& member : cluster_.members) {
    peers.push_back(member.name() + '=' + member.peer_url());
  }
  std::vector<std::string> line = options.wrapper;
  line.insert(
      line.end(),
      {etcd_program("etcd"), "--name=" + name(), "--data-dir=" + (folder() / "data").string(),
       "--listen-client-urls=" + url(), "--advertise-client-urls=" + url(),
       fmt::format("--listen-peer-urls=http://127.0.0.1:{}", peer_port_.number()),
       "--initial-advertise-peer-urls=" + peer_url(),
       fmt::format("--initial-cluster={}", fmt::join(peers, ","))});
  if (options.hasty) line.insert(line.end(), {"--heartbeat-interval=40", "--election-timeout=200"});
  if (options.tls) {
    line.insert(line.end(),
                {"--client-cert-auth", "--trusted-ca-file=" + options.tls->ca,
                 "--cert-file=" + options.tls->certificate, "--key-file=" + options.tls->key});
  }
  line.insert(line.end(), options.arguments.begin(), options.arguments.end());
  return {.arguments = line};
}

// It answers only once it has met the others, which may not have been started yet.
bool EtcdMember::ready() const { return static_cast<bool>(connect_to(port())); }

std::string EtcdMember::name() const { return fmt::format("etcd{}", port()); }

std::string EtcdMember::peer_url() const {
  return fmt::format("http://127.0.0.1:{}", peer_link ? peer_link->port() : peer_port_.number());
}

EtcdCluster::EtcdCluster(EtcdOptions initial) : options(std::move(initial)) {
  while (std::ssize(members) < options.members) members.emplace_back(*this);
  for (EtcdMember& member : members) member.start();
  entries_in(*this, "/");
}

etcd::Options EtcdCluster::new_place(std::chrono::seconds lease) {
  etcd::Options place = access_to(*this);
  place.prefix = fmt::format("{}{}/", etcd::kRoot, ++places_);
  place.lease = lease;
  return place;
}

std::string EtcdCluster::etcdctl(std::vector<std::string> arguments) const {
  const etcd::Options access = access_to(*this);
  arguments.insert(arguments.begin(),
                   {etcd_program("etcdctl"), "--dial-timeout=60s", "--command-timeout=60s",
                    fmt::format("--endpoints={}", fmt::join(access.endpoints, ","))});
  if (options.tls) {
    arguments.insert(arguments.end(), {"--cacert=" + access.ca, "--cert=" + access.certificate,
                                       "--key=" + access.key});
  }
  return must_run({.arguments = arguments});
}

std::vector<std::string> EtcdCluster::keys(const std::string& prefix) const {
  const etcd::api::Entries found = entries_in(*this, prefix, etcd::end_of(prefix));
  std::vector<std::string> keys;
  for (const etcd::api::Entry& entry : found.entries()) keys.push_back(entry.key());
  return keys;
}

void EtcdCluster::depose(const etcd::Options& place) const {
  const etcd::api::Entries leader = entries_in(*this, etcd::leader_key(place));
  if (leader.entries().empty()) throw std::runtime_error("there is no leader to depose");
  etcd::Cluster shared(access_to(*this));
  etcd::Client client(shared);
  client.give_up_at(etcd::Steady::now() + kPatience);
  client.revoke(leader.entries(0).lease());
}

}  // namespace tmd::test
