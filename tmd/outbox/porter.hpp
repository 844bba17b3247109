// tmd/outbox/porter.hpp: gives a carrier a thread, so that the relay reads and deletes while a
// round is on its way.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <utility>

#include "tmd/lane.hpp"
#include "workflows/outbox/destination.hpp"

namespace tmd::outbox {

class Porter final : public Destination {
 public:
  Porter(std::unique_ptr<Carrier> carrier, std::stop_token stop)
      : manner_(carrier->manner()),
        stop_(std::move(stop)),
        lane_(std::move(carrier), [](const recovery::Continuation&) {}) {}

  Manner manner() const override { return manner_; }

  void send(std::vector<Parcel> parcels) override {
    lane_.push([this, parcels = std::move(parcels)](Carrier& carrier) {
      std::vector<Outcome> outcomes = carrier.carry(parcels);
      {
        const std::scoped_lock lock(mutex_);
        outcomes_ = std::move(outcomes);
      }
      arrived_.notify_one();
      return recovery::Continuation();
    });
  }

  std::vector<Outcome> collect(xa::Duration wait) override {
    std::unique_lock lock(mutex_);
    arrived_.wait_for(lock, stop_, wait, [this] { return !outcomes_.empty(); });
    return std::exchange(outcomes_, {});
  }

 private:
  Manner manner_;
  std::stop_token stop_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::vector<Outcome> outcomes_;
  daemon::Lane<Carrier> lane_;
};

}  // namespace tmd::outbox
