// tmd/api/gateway.hpp: what each request to the HTTP API does, and the limits on them.
//
// Invariant: no limit refuses a step of a transaction that has begun, because that holds locks.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "tmd/api/leases.hpp"

namespace tmd::daemon {

class Gateway {
 public:
  Gateway(Loop& loop, const Reception& reception)
      : loop_(loop), reception_(reception), leases_(loop, reception) {}

  // Answers the exchange, now or later, or throws Rejection.
  void serve(const ApiCall& call);

  // As the Server's.
  void reply(xa::SessionId session, const xa::Response& response);
  bool idle() const;
  void close();

 private:
  bool serve_transaction(const ApiCall& call);
  void start(const ApiCall& call, const std::string& key, const api::Options& options, bool joining,
             const Leases::Deed& deed);
  void inquire(const ApiCall& call);
  void serve_admin(const ApiCall& call);

  void count(const ApiCall& call);
  bool stands_by() const { return reception_.group && !reception_.incarnation; }
  Rejection not_serving() const;
  Switchboard& board(bool even_in_a_drain);

  Loop& loop_;
  const Reception& reception_;
  std::optional<Switchboard> board_;  // while there is an incarnation
  Leases leases_;
  std::vector<std::weak_ptr<Exchange>> admins_waiting_;
  std::map<std::string, std::size_t> requests_;  // by account, in this second
  Steady::time_point second_began_;
};

}  // namespace tmd::daemon
