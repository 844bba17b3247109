// tmd/outbox/permit.hpp: how the outbox's threads learn from the engine's whether they may work on
// a database, and under which account.
#pragma once

#include <memory>
#include <mutex>
#include <stop_token>

#include "tmd/workflows/connections.hpp"

namespace tmd::outbox {

// Usable from several threads at once.
class Permit {
 public:
  struct Terms {
    workflows::Clearance clearance{"tmd is starting"};
    xa::WorkLogin login;
  };

  void set(Terms terms);
  workflows::Clearance clearance() const;
  xa::WorkLogin login() const;

  // Throws xa::WorkError while there is an obstacle.
  xa::Warrant warrant() const;

 private:
  mutable std::mutex mutex_;
  Terms terms_;
};

// One thread's connection under a permit, at READ COMMITTED, which takes no gap locks.
class Link {
 public:
  Link(const Permit& permit, std::stop_token stop) : permit_(permit), stop_(std::move(stop)) {}

  // Throws xa::WorkError.
  xa::WorkConnection& open();

  const std::stop_token& stop() const { return stop_; }

 private:
  const Permit& permit_;
  std::stop_token stop_;
  xa::ResourceConfig account_;
  std::unique_ptr<xa::WorkConnection> connection_;
};

}  // namespace tmd::outbox
