#include "client/session.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <limits>
#include <thread>

#include <tmd/errors.hpp>

#include "xa/wire.hpp"

namespace tmd::client {
namespace {

using Clock = std::chrono::steady_clock;

constexpr xa::Duration kShortestGreeting{1000};
constexpr xa::Duration kSendTimeout{5000};

// What a daemon that is starting, stopping or busy looks like.
bool may_pass(std::error_code error) {
  return error == std::errc::no_such_file_or_directory || error == std::errc::connection_refused ||
         error == std::errc::resource_unavailable_try_again;
}

}  // namespace

Deadline after(xa::Duration duration) { return Clock::now() + duration; }

Session::Session(const std::string& socket, const std::string& application, xa::Duration wait)
    : process_(::getpid()) {
  const Deadline give_up = after(wait);
  for (int attempts = 0;; ++attempts) {
    const std::error_code error = channel_.connect(socket);
    if (!error && greet(application, std::max(give_up, after(kShortestGreeting)))) return;
    const xa::Duration pause = xa::backoff(attempts, xa::Duration{2}, xa::Duration{50});
    if ((error && !may_pass(error)) || after(pause) >= give_up) {
      throw Unavailable({.summary = fmt::format("could not reach tmd at {}", socket),
                         .detail = error ? error.message() : "it did not answer",
                         .hint = "Check that tmd is running, and that this is its socket."});
    }
    std::this_thread::sleep_for(pause);
  }
}

bool Session::greet(const std::string& application, Deadline deadline) {
  dismissed_ = false;
  tell(xa::Hello{.application = application});
  std::optional<xa::Response> response = hear(deadline);
  if (!response) return false;
  if (const auto* failure = std::get_if<xa::Failure>(&*response)) {
    throw Unavailable({.summary = "tmd refused the connection", .detail = failure->message});
  }
  auto* welcome = std::get_if<xa::Welcome>(&*response);
  if (!welcome) return false;
  welcome_ = std::move(*welcome);
  welcomed_ = Clock::now();
  return true;
}

xa::Time Session::now() const {
  return welcome_.now + std::chrono::floor<xa::Duration>(Clock::now() - welcomed_);
}

Deadline Session::deadline(xa::Time time) const { return welcomed_ + (time - welcome_.now); }

xa::TxId Session::next_id() {
  return {welcome_.log, now(), welcome_.incarnation, welcome_.session, ++sequence_};
}

bool Session::tell(const xa::Request& request) {
  return channel_.send(xa::encode(request), after(kSendTimeout));
}

std::optional<xa::Response> Session::hear(Deadline deadline) {
  try {
    while (const std::optional<std::string> message = channel_.receive(deadline)) {
      xa::Response response = xa::decode_response(*message);
      if (std::holds_alternative<xa::Failure>(response)) channel_.close();
      if (!std::holds_alternative<xa::Goodbye>(response)) return response;
      dismissed_ = true;
    }
  } catch (const xa::ProtocolError&) {
    channel_.close();
  }
  return std::nullopt;
}

bool Session::reusable() const {
  return !dismissed_ && sequence_ < std::numeric_limits<std::uint32_t>::max() && ours() &&
         channel_.quiet();
}

bool Session::ours() const { return process_ == ::getpid(); }

}  // namespace tmd::client
