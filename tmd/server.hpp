// tmd/server.hpp: accepts clients on the Unix socket, and carries their conversations.
//
// Invariant: a session closes only after all that its client sent has been read, so a request to
// commit that was sent before the client died is not mistaken for silence.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "tmd/asio.hpp"
#include "tmd/conversation.hpp"

namespace tmd::daemon {

class Server {
 public:
  // `stirred` is called after anything that may have given the engine work. Throws xa::Problem.
  Server(asio::io_context& io, std::string path, recovery::Engine& engine, Admin& admin,
         const Clock& clock, std::function<void()> stirred);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  void reply(xa::SessionId session, const xa::Response& response);

  // Tells the present clients to begin nothing new on their sessions.
  void renew_sessions();

  // The same, and takes no more clients.
  void dismiss();

  // No client is in a transaction or waits for an answer.
  bool idle() const;

 private:
  class Peer;

  void listen();
  void accept();
  void stop_listening();

  std::string path_;
  recovery::Engine& engine_;
  Admin& admin_;
  const Clock& clock_;
  std::function<void()> stirred_;
  asio::local::stream_protocol::acceptor acceptor_;
  asio::steady_timer accept_retry_;
  std::unordered_set<std::shared_ptr<Peer>> peers_;
  std::unordered_map<xa::SessionId, Peer*> sessions_;
};

}  // namespace tmd::daemon
