// tmd/conversation.hpp: what the bytes of one client connection mean, whatever carries them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tmd/admin.hpp"

namespace tmd::daemon {

class Conversation {
 public:
  // `deliver` brings an operator's answer back to answer(), if the connection is still there.
  using Deliver = std::function<void(const std::string& encoded)>;
  Conversation(recovery::Engine& engine, Admin& admin, const Clock& clock, Caller caller)
      : engine_(engine),
        admin_(admin),
        clock_(clock),
        caller_(std::move(caller)),
        peer_(caller_.identity) {}

  // Acts on each request that the bytes complete. False if the client broke the protocol: send what
  // output there is, and then end().
  bool hear(std::string_view bytes, const Deliver& deliver);

  // The client will send no more. Send what output there is, and then end().
  void hear_end();

  void say(const xa::Response& response);
  void answer(const std::string& encoded);
  std::string& output() { return output_; }

  void end();

  std::optional<xa::SessionId> session() const { return session_; }
  bool idle() const;

 private:
  void dispatch(const xa::Request& request, const Deliver& deliver);
  void greet(const xa::Hello& hello);
  void refuse(const std::string& complaint);
  void expect_answer();

  recovery::Engine& engine_;
  Admin& admin_;
  const Clock& clock_;
  Caller caller_;
  std::string peer_;
  std::optional<xa::SessionId> session_;
  bool owes_answer_ = false;
  std::string input_;  // an incomplete frame
  std::string output_;
};

}  // namespace tmd::daemon
