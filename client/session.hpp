// client/session.hpp: one conversation with the daemon, and the ids that it may issue.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "client/directory.hpp"

namespace tmd::wire {
class Request;
class Response;
}  // namespace tmd::wire

namespace tmd::client {

// The deadline `duration` from now.
Deadline after(xa::Duration duration);

enum class Purpose {
  Any,
  Join,  // a daemon that is draining still lets it in
};

class Session {
 public:
  // They wait as greet() does, and throw Unavailable.
  Session(std::shared_ptr<Directory> directory, xa::Duration wait, Purpose purpose = Purpose::Any);
  Session(const std::string& socket, const ClientOptions& options, xa::Duration wait,
          Purpose purpose = Purpose::Any);

  const xa::Welcome& welcome() const { return welcome_; }

  // The daemon's clock. It may lag, and never leads.
  xa::Time now() const;
  Deadline deadline(xa::Time time) const;

  xa::TxId next_id();

  // False if the session is over or about to be. Nothing may then be done under that id.
  bool begin(const xa::Begin& begin);

  // False proves that the daemon will never see the request.
  bool tell(const xa::Request& request);

  // The next answer. Without one by the deadline, or before another daemon leads, the session is
  // closed.
  std::optional<xa::Response> hear(Deadline deadline, const std::stop_token& stop = {});

  // The same, for an answer that must be of one kind.
  template <class Answer>
  std::optional<Answer> expect(Deadline deadline) {
    std::optional<xa::Response> response = hear(deadline);
    if (auto* answer = response ? std::get_if<Answer>(&*response) : nullptr)
      return std::move(*answer);
    channel_.close();
    return std::nullopt;
  }

  template <class Answer>
  std::optional<Answer> ask(const xa::Request& request, Deadline deadline) {
    return tell(request) ? expect<Answer>(deadline) : std::nullopt;
  }

  // For messages that xa/messages.hpp does not cover.
  std::optional<wire::Response> ask(const wire::Request& request, Deadline deadline);
  Channel& channel() { return channel_; }

  // Whether another transaction may begin on it.
  bool reusable() const;

  // Of a group's leader that it has not heard for a while, it asks for a sign of life.
  bool responsive();
  bool dismissed() const { return dismissed_; }

 private:
  void watch_for_successor(Deadline deadline, const std::stop_token& stop);
  bool superseded() const;
  std::optional<std::string> next_message(Deadline deadline, const std::stop_token& stop);
  std::optional<xa::Response> receive(Deadline deadline, const std::stop_token& stop);

  std::shared_ptr<Directory> directory_;
  std::size_t place_ = 0;
  Channel channel_;
  xa::Welcome welcome_;
  std::chrono::steady_clock::time_point welcomed_;
  std::chrono::steady_clock::time_point heard_;  // kept only if there are several addresses
  Origin origin_;
  std::uint32_t sequence_ = 0;
  bool dismissed_ = false;
};

}  // namespace tmd::client
