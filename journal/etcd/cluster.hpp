// journal/etcd/cluster.hpp: what all of a process's clients of one etcd share.
#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <utility>

#include "journal/etcd/options.hpp"

namespace tmd::etcd {

// It must outlive them.
class Cluster {
 public:
  explicit Cluster(Options options) : options(std::move(options)) {}

  const Options options;

 private:
  friend class Client;

  std::atomic<std::size_t> favorite_ = 0;  // the endpoint to try first
  std::mutex mutex_;
  std::string token_;
};

}  // namespace tmd::etcd
