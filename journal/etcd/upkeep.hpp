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
  // `hindered` runs on its thread with each new reason why it does not compact, and with an empty
  // one when it does again.
  Upkeep(Cluster& cluster, std::function<void(const std::string&)> hindered);

 private:
  std::jthread thread_;
};

}  // namespace tmd::etcd
