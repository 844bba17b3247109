// tmd/server.hpp: carries the clients' conversations, and drops peers that stall. It outlives the
// incarnations that it serves.
//
// Invariant: unless its peer stalls or its incarnation ends, a session closes only after all that
// its client sent has been read. So a request to commit that was sent before the client died is not
// mistaken for silence.
//
// Invariant: a drain loses no transaction to a race. The daemon says Goodbye and then looks for
// input; a client says Begin and then looks for a Goodbye. On a Unix socket at least one of them
// sees the other. Over TCP, idle() first leaves time for a round trip.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "tmd/conversation.hpp"

namespace tmd::daemon {

// Clients that come in another way, and follow the Server's drains and reloads.
class Annex {
 public:
  virtual ~Annex() = default;

  virtual void reply(xa::SessionId session, const xa::Response& response) = 0;
  virtual bool idle() const = 0;
  virtual void close() = 0;
  virtual void reconfigure() = 0;
};

class Server final : public Clients {
 public:
  Server(Loop& loop, const Config& config, Statistics& statistics, const Group* group);
  ~Server() override;

  void attach(Annex& annex) { annex_ = &annex; }

  // Each takes a socket that was just accepted.
  void take_local(int socket);
  void take_remote(int socket);

  // Starts sessions on it. Clients that were told to wait are sent off to try again.
  void open(Incarnation& incarnation);

  // Sends off the clients that were told to wait, so that they look for the leader.
  void send_off_waiting();

  // Says Goodbye to the sessions, and tells new clients to wait.
  void drain();

  // After drain(): no client is in a transaction, is about to be, or waits for an answer.
  bool idle() const;

  // Ends every session, and lets go of the incarnation.
  void close();

  // The config has changed.
  void reconfigure();

  void reply(xa::SessionId session, const xa::Response& response) override;
  void renew_sessions() override;

  const Reception& reception() const { return reception_; }

 private:
  class Peer;
  using Peers = std::map<std::uint64_t, std::shared_ptr<Peer>>;  // oldest first

  void take(std::shared_ptr<Peer> peer);
  void fit_descriptors();
  void drop_stalled();
  void stir() const;

  Loop& loop_;
  Reception reception_;
  Annex* annex_ = nullptr;
  std::size_t max_newcomers_ = 0;
  std::uint64_t arrivals_ = 0;
  Steady::time_point draining_since_;
  Peers newcomers_;  // without a session
  std::unordered_map<xa::SessionId, std::shared_ptr<Peer>> sessions_;
  transport::ReadBuffer buffer_{};
  Timer patrol_;
};

}  // namespace tmd::daemon
