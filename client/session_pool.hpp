// client/session_pool.hpp: what the threads of one Client share.
//
// A transaction has a session to itself, so its thread does its own I/O and waits for no other.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include <tmd/client.hpp>

#include "client/session.hpp"

namespace tmd::client {

class SessionPool {
 public:
  SessionPool(std::string socket, ClientOptions options);

  const ClientOptions& options() const { return directory_->options(); }

  // Throws Unavailable.
  std::unique_ptr<Session> take(xa::Duration wait, Purpose purpose = Purpose::Any);
  void give_back(std::unique_ptr<Session> session);

  // Nothing if the daemon did not answer. Throws Unavailable.
  std::optional<xa::Report> inquire(const std::string& id, xa::Duration wait, Deadline deadline);

  // What the session's daemon has checked already. A new incarnation or epoch checks everything
  // anew.
  bool approved(const Session& session, const std::string& what);
  void approve(const Session& session, const std::string& what);

 private:
  using Issuer = std::tuple<xa::LogId, std::uint32_t, std::uint32_t>;

  std::unique_ptr<Session> take_idle();

  std::shared_ptr<Directory> directory_;
  std::mutex mutex_;  // taken only under a NoFork
  std::vector<std::unique_ptr<Session>> idle_;
  Issuer approver_;
  std::set<std::string> approvals_;
};

}  // namespace tmd::client
