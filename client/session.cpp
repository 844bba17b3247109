#include "client/session.hpp"

#include <fmt/core.h>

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
         error == std::errc::connection_reset || error == std::errc::resource_unavailable_try_again;
}

Unavailable unreachable(
    const std::string& socket, std::string detail,
    std::string hint = "Check that tmd is running, and that this is its socket.") {
  return Unavailable({.summary = fmt::format("could not reach tmd at {}", socket),
                      .detail = std::move(detail),
                      .hint = std::move(hint)});
}

}  // namespace

Deadline after(xa::Duration duration) { return Clock::now() + duration; }

Session::Session(const std::string& socket, const ClientOptions& options, xa::Duration wait,
                 Purpose purpose) try {
  const xa::Hello hello{.application = options.application, .joining = purpose == Purpose::Join};
  const Deadline at_the_latest =
      after(wait > xa::Duration::zero() ? std::max(wait, options.restart_timeout) : wait);
  Deadline give_up = after(wait);
  for (int attempts = 0;; ++attempts) {
    const Deadline deadline = std::max(give_up, after(kShortestGreeting));
    const std::error_code error = channel_.connect(socket, options.tls, deadline);
    const Greeting greeting = error ? Greeting::Unanswered : greet(hello, deadline, at_the_latest);
    if (greeting == Greeting::Welcomed) return;
    if (!channel_.tls_failure().empty()) {
      throw unreachable(socket, channel_.tls_failure(), "Check both sides' certificates.");
    }
    if (greeting == Greeting::Postponed) {
      give_up = std::min(after(wait), at_the_latest);
      attempts = 0;
    }
    const xa::Duration pause = xa::backoff(attempts, xa::Duration{2}, xa::Duration{50});
    if ((error && !may_pass(error)) || after(pause) >= give_up) {
      if (greeting == Greeting::Postponed) {
        throw unreachable(socket, "it is draining, to stop or to reload", "Try again shortly.");
      }
      throw unreachable(socket, error ? error.message() : "it did not answer");
    }
    std::this_thread::sleep_for(pause);
  }
} catch (const xa::Problem& problem) {
  throw unreachable(socket, problem.what(), problem.hint());
}

Session::Greeting Session::greet(const xa::Hello& hello, Deadline deadline, Deadline if_postponed) {
  tell(hello);
  std::optional<xa::Response> response = receive(deadline);
  if (!response) return Greeting::Unanswered;
  if (const auto* failure = std::get_if<xa::Failure>(&*response)) {
    throw Unavailable({.summary = "tmd refused the connection", .detail = failure->message});
  }
  if (std::holds_alternative<xa::Goodbye>(*response)) {
    receive(if_postponed);  // the daemon hangs up when its drain is over
    return Greeting::Postponed;
  }
  auto* welcome = std::get_if<xa::Welcome>(&*response);
  if (!welcome) return Greeting::Unanswered;
  welcome_ = std::move(*welcome);
  welcomed_ = Clock::now();
  return Greeting::Welcomed;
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

// A draining daemon says Goodbye and then looks for a Begin. With the reverse order here, it cannot
// happen that both miss the other.
bool Session::begin(const xa::Begin& begin) {
  if (!tell(begin)) return false;
  if (channel_.quiet()) return true;
  tell(xa::Release{Outcome::RolledBack, "its client moved to a new session"});
  channel_.close();
  return false;
}

std::optional<xa::Response> Session::hear(Deadline deadline, const std::stop_token& stop) {
  while (std::optional<xa::Response> response = receive(deadline, stop)) {
    if (!std::holds_alternative<xa::Goodbye>(*response)) return response;
    dismissed_ = true;
  }
  return std::nullopt;
}

std::optional<xa::Response> Session::receive(Deadline deadline, const std::stop_token& stop) {
  const std::optional<std::string> message = channel_.receive(deadline, stop);
  if (!message) return std::nullopt;
  try {
    xa::Response response = xa::decode_response(*message);
    if (std::holds_alternative<xa::Failure>(response)) channel_.close();
    return response;
  } catch (const xa::ProtocolError&) {
    channel_.close();
    return std::nullopt;
  }
}

bool Session::reusable() const {
  return !dismissed_ && sequence_ < std::numeric_limits<std::uint32_t>::max() &&
         origin_.is_here() && channel_.quiet();
}

}  // namespace tmd::client
