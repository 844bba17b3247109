// journal/etcd/upkeep.hpp: the chores around etcd. It follows etcd's own leader, and compacts.
//
// etcd keeps every revision of every key, also of deleted ones, until somebody compacts. That
// takes the history from all its users, so by default tmd does it only where it is the one user.
#pragma once

#include <functional>
#include <string>
#include <thread>

#include "journal/etcd/cluster.hpp"

namespace tmd::etcd {

class Upkeep {
 public:
  // `warn` runs on its thread, once for each new reason why etcd is not being compacted.
  Upkeep(Cluster& cluster, std::function<void(const std::string&)> warn);

 private:
  std::jthread thread_;
};

}  // namespace tmd::etcd
