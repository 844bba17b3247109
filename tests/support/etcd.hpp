// tests/support/etcd.hpp: throw-away etcd clusters.
//
// Debian's build, which the scripts unpack into build/tools, or the one under TMD_TEST_ETCD_PREFIX
// if TMD_TEST_SERVERS=other.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "journal/etcd/options.hpp"
#include "tests/support/authority.hpp"
#include "tests/support/proxy.hpp"
#include "tests/support/service.hpp"

namespace tmd::test {

struct EtcdOptions {
  int members = 1;
  bool hasty = true;              // it elects in a fifth of the default time
  bool peers_by_proxy = false;    // see EtcdMember::peer_link
  std::optional<TlsOptions> tls;  // with it, clients need a certificate too
  std::vector<std::string> arguments;
  std::vector<std::string> wrapper;  // a command that runs each member
};

class EtcdCluster;

class EtcdMember final : public Service {
  Port client_port_;
  Port peer_port_;

 public:
  explicit EtcdMember(const EtcdCluster& cluster);

  std::uint16_t port() const { return client_port_.number(); }
  std::string url() const { return url_at(port()); }
  std::string url_at(std::uint16_t port) const;

  // The others hear from this member through it.
  std::optional<Proxy> peer_link;

 private:
  Command prepare_launch() override;
  bool ready() const override;
  std::string name() const;
  std::string peer_url() const;

  const EtcdCluster& cluster_;
};

// Has a leader once it is constructed.
class EtcdCluster {
 public:
  explicit EtcdCluster(EtcdOptions initial = {});

  const EtcdOptions options;
  std::deque<EtcdMember> members;

  // Each call gives a new prefix.
  etcd::Options new_place(std::chrono::seconds lease);

  // Throws if it fails.
  std::string etcdctl(std::vector<std::string> arguments) const;

  std::vector<std::string> keys(const std::string& prefix) const;

  // As if the leader's lease had expired.
  void depose(const etcd::Options& place) const;

 private:
  int places_ = 0;
};

}  // namespace tmd::test
