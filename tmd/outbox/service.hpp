// tmd/outbox/service.hpp: all routes of one incarnation, and their operators' requests. So only a
// leader has one, and a daemon without routes has none.
//
// It belongs to the engine's thread. Call poll() by alarm(), and after any continuation.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "recovery/operations.hpp"
#include "tmd/outbox/depot.hpp"

namespace tmd::wire {
class OutboxStatus;
class ParkedMessages;
class ParkedRequest;
}  // namespace tmd::wire

namespace tmd::outbox {

inline constexpr const char* kNoSuchRoute = "there is no such route";

class Service {
 public:
  Service(const Surroundings& surroundings, std::vector<Route> routes,
          const xa::WorkLogins& logins);

  // Its destruction then waits only for what cannot be broken off, and may be on any thread.
  void ask_to_stop();

  // Takes on new passwords.
  void adopt(const xa::WorkLogins& logins);

  // Around the making of a restore point.
  void hold() { ++brake_; }
  void release() { --brake_; }

  void poll(xa::Time now);
  xa::Time alarm() const;

  // From the latest count.
  wire::OutboxStatus status(xa::Time now) const;

  // After a new count, unless that takes long.
  void fresh_status(std::function<void(const wire::OutboxStatus&)> answer, xa::Time now);

  void list_parked(const wire::ParkedRequest& request,
                   const std::function<void(const wire::ParkedMessages&)>& answer);

  // `target` is ROUTE/ID, or ROUTE/* for all of its parked messages.
  recovery::Plan plan(Release release, const std::string& target);

 private:
  struct Inquiry {
    xa::Time asked;
    std::function<void(const wire::OutboxStatus&)> answer;
  };

  const Route* route_named(const std::string& name) const;
  std::string trouble_of(const Route& route) const;

  const std::vector<Route> routes_;
  Brake brake_ = 0;
  std::list<Inquiry> inquiries_;
  std::map<std::string, Depot> depots_;
  std::map<std::string, Courier> couriers_;  // they use the depots' permits, so they go first
};

}  // namespace tmd::outbox
