// tmd/outbox/courier.hpp: the thread that runs one route's relay against its source and
// destination.
//
// After any error of the source it drops the relay, waits for what is on its way, and begins anew
// from the table. What was delivered and not yet deleted then goes again.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "tmd/outbox/permit.hpp"
#include "workflows/outbox/relay.hpp"
#include "xa/actions.hpp"

namespace tmd::outbox {

// From any thread.
using Say = std::function<void(xa::Severity, const std::string&)>;

// While it is above 0, no courier starts to send or to delete. So whatever moments the databases
// mark meanwhile, no message has left its outbox and not arrived, or arrived and not been
// published.
using Brake = std::atomic<int>;

// Its public calls are for any thread.
class Courier final : private Relay::Observer {
 public:
  // `inbox` is null unless the route leads to one.
  Courier(Route route, const Permit& source, const Permit* inbox, const Brake& brake, Say say);

  void ask_to_stop() { thread_.request_stop(); }
  void look_at_parked() { look_at_parked_ = true; }

  // For a row that is gone, which the relay may have in its memory.
  void begin_anew() { begin_anew_ = true; }

  std::string trouble() const;
  std::uint64_t deliveries() const { return deliveries_; }
  std::uint64_t failures() const { return failures_; }

 private:
  xa::Time now() override;
  void delivered() override { ++deliveries_; }
  void failed() override { ++failures_; }
  void parked(const Failure& failure) override;

  std::unique_ptr<Destination> make_destination(const std::stop_token& stop) const;
  void work(const std::stop_token& stop);
  void relay(Destination& destination, const std::stop_token& stop);
  std::vector<Outcome> collect(Destination& destination, xa::Duration wait);
  void wait_for_brake(const std::stop_token& stop) const;
  void report(const std::string& trouble);

  const Route route_;
  const Permit& source_;
  const Permit* inbox_;
  const Brake& brake_;
  Say say_;

  std::size_t on_their_way_ = 0;
  std::atomic<bool> look_at_parked_ = false;
  std::atomic<bool> begin_anew_ = false;
  std::atomic<std::uint64_t> deliveries_ = 0;
  std::atomic<std::uint64_t> failures_ = 0;
  mutable std::mutex mutex_;
  std::string trouble_;
  xa::Time quiet_until_;
  bool complained_ = false;

  std::jthread thread_;  // last: it is joined before the rest goes
};

}  // namespace tmd::outbox
