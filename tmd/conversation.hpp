// tmd/conversation.hpp: what the bytes of one client connection mean, whatever carries them.
//
// Invariant: a request about a transaction reaches the engine with the session of the connection
// that it came on, so no client can speak for another.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tmd/access.hpp"
#include "tmd/incarnation.hpp"

namespace tmd::daemon {

// What all conversations share.
struct Reception {
  const Config& config;
  Statistics& statistics;
  const Group* group = nullptr;        // if the log is in etcd
  Incarnation* incarnation = nullptr;  // set whenever there is a session
  bool open = false;                   // to new sessions
  std::size_t max_sessions = 0;

  // These two need the incarnation. The first says why no session may open, or nothing.
  std::string limit_reached(bool joining) const;
  bool too_many_transactions() const;
};

class Conversation {
 public:
  // `deliver` brings an operator's answer back to answer(), if the connection is still there.
  using Deliver = std::function<void(const std::string& encoded)>;
  Conversation(Reception& reception, std::function<Admission()> admit)
      : reception_(reception), admit_(std::move(admit)) {}

  // Acts on each request that the bytes complete. False if the client was refused: send what output
  // there is, and then end().
  bool hear(std::string_view bytes, const Deliver& deliver);

  // The client will send no more. Send what output there is, and then end().
  void hear_end();

  void say(const xa::Response& response);
  void answer(const std::string& encoded);
  std::string& output() { return output_; }

  // Says Goodbye, once, if there is a session.
  void dismiss();

  // Logs and counts it, and tells the client.
  void refuse(Drop drop, const std::string& complaint);

  void end();

  std::optional<xa::SessionId> session() const { return session_; }

  // It is not in a transaction, and waits for no answer.
  bool idle() const;

  // It came while the reception was closed, and has been told to wait for the next incarnation.
  bool postponed() const { return postponed_; }

  // Whether these have lasted for longer than a peer may take.
  bool frame_overdue() const { return !input_.empty() && overdue(frame_since_); }
  bool departure_overdue() const { return dismissed_at_ && overdue(*dismissed_at_); }
  bool overdue(Steady::time_point since) const;

 private:
  void dispatch(const xa::Request& request, const Deliver& deliver);
  void greet(const xa::Hello& hello);
  void stand_by(bool admitted);
  void close_gate(const xa::CloseGate& close);
  void require_rights() const;
  void keep_account(const xa::Request& request);
  void expect_answer();

  recovery::Engine& engine() const { return reception_.incarnation->engine(); }
  xa::Time now() const { return reception_.incarnation->clock().now(); }

  Reception& reception_;
  std::function<Admission()> admit_;
  Caller caller_;
  std::string peer_ = "a new client";
  std::optional<xa::SessionId> session_;
  bool postponed_ = false;
  bool owes_answer_ = false;
  std::optional<Steady::time_point> dismissed_at_;
  std::optional<Steady::time_point> committing_since_;
  Steady::time_point frame_since_;
  std::string input_;  // an incomplete frame
  std::string output_;
};

}  // namespace tmd::daemon
