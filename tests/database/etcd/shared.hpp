// What the tests of this folder share: one etcd, in which each has a prefix of its own.
#pragma once

#include <gmock/gmock.h>

#include "journal/etcd/election.hpp"
#include "journal/etcd/log.hpp"
#include "tests/support/etcd.hpp"
#include "tests/unit/complaint.hpp"

namespace tmd::test {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// It never expires during a test, which deposes a leader when it chooses to.
inline constexpr std::chrono::seconds kLongLease{120};

inline EtcdCluster& shared_etcd() {
  static EtcdCluster cluster;
  return cluster;
}

// A member of a group that is no daemon.
struct Seat {
  explicit Seat(etcd::Options place) : cluster(std::move(place)) {}

  // Waits for it.
  etcd::Lease mandate() const {
    std::optional<etcd::Lease> lease;
    if (eventually([&] { return (lease = election.view().mandate).has_value(); })) return *lease;
    throw std::runtime_error("it was not elected: " + election.view().trouble);
  }

  etcd::Cluster cluster;
  etcd::Election election{cluster, {"a test"}};
};

}  // namespace tmd::test
