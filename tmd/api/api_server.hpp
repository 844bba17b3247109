// tmd/api/api_server.hpp: the connections of the HTTP API. They hold no state of a transaction, so
// any of them may be closed at any time.
#pragma once

#include <map>
#include <memory>

#include "tmd/server.hpp"

namespace tmd::daemon {

class Gateway;

class ApiServer final : public Annex {
 public:
  // Attaches itself to the server, whose drains and limits it shares.
  ApiServer(Loop& loop, Server& server);
  ~ApiServer() override;

  // Takes a socket that was just accepted.
  void take(int socket);

  void reply(xa::SessionId session, const xa::Response& response) override;
  bool idle() const override;
  void close() override;
  void reconfigure() override;

 private:
  class Visitor;

  void drop_stalled();

  Loop& loop_;
  const Reception& reception_;
  std::unique_ptr<Gateway> gateway_;
  std::uint64_t arrivals_ = 0;
  std::map<std::uint64_t, std::shared_ptr<Visitor>> visitors_;  // oldest first
  transport::ReadBuffer buffer_{};
  Timer patrol_;
};

}  // namespace tmd::daemon
