// tmd/conversation.hpp: what the bytes of one client connection mean, whatever carries them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "recovery/engine.hpp"
#include "tmd/clock.hpp"

namespace tmd::daemon {

class Conversation {
 public:
  // `peer` is who the transport says is at the other end.
  Conversation(recovery::Engine& engine, const Clock& clock, std::string peer)
      : engine_(engine), clock_(clock), peer_(std::move(peer)) {}

  // Acts on each request that the bytes complete. False if the client broke the protocol: send what
  // output there is, and then end().
  bool hear(std::string_view bytes);

  void say(const xa::Response& response);
  std::string& output() { return output_; }

  void end();

  std::optional<xa::SessionId> session() const { return session_; }
  bool idle() const;

 private:
  void dispatch(const xa::Request& request);
  void greet(const xa::Hello& hello);
  void expect_answer();
  void answer(const std::string& encoded);

  recovery::Engine& engine_;
  const Clock& clock_;
  std::string peer_;
  std::optional<xa::SessionId> session_;
  bool owes_answer_ = false;
  std::string input_;  // an incomplete frame
  std::string output_;
};

}  // namespace tmd::daemon
