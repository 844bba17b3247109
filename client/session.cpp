#include "client/session.hpp"

#include <limits>

#include "client/greeting.hpp"
#include "xa/tmd.pb.h"
#include "xa/wire.hpp"

namespace tmd::client {
namespace {

using Clock = std::chrono::steady_clock;

constexpr xa::Duration kSendTimeout{5000};

// How long a leader may be silent before the client looks for another, and again after that.
constexpr xa::Duration kSuspicion{500};

// A one-phase commit awaits no answer, so it would never show that the leader hangs.
constexpr xa::Duration kLongestUnheard{2000};

}  // namespace

Deadline after(xa::Duration duration) { return Clock::now() + duration; }

Session::Session(const std::string& socket, const ClientOptions& options, xa::Duration wait,
                 Purpose purpose)
    : Session(std::make_shared<Directory>(socket, options), wait, purpose) {}

Session::Session(std::shared_ptr<Directory> directory, xa::Duration wait, Purpose purpose)
    : directory_(std::move(directory)) {
  const xa::Hello hello{.application = directory_->options().application,
                        .joining = purpose == Purpose::Join};
  Greeted greeted = greet(*directory_, channel_, hello, wait);
  place_ = greeted.place;
  welcome_ = std::move(greeted.welcome);
  heard_ = welcomed_ = Clock::now();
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

std::optional<wire::Response> Session::ask(const wire::Request& request, Deadline deadline) {
  channel_.send(request.SerializeAsString(), deadline);  // a failure closes the channel
  wire::Response response;
  while (const std::optional<std::string> message = next_message(deadline, {})) {
    if (!response.ParseFromString(*message)) break;
    if (!response.has_goodbye()) return response;
    dismissed_ = true;
  }
  channel_.close();
  return std::nullopt;
}

std::optional<std::string> Session::next_message(Deadline deadline, const std::stop_token& stop) {
  if (!directory_->has_several()) return channel_.receive(deadline, stop);
  watch_for_successor(deadline, stop);
  std::optional<std::string> message = channel_.receive(deadline, stop);
  if (message) heard_ = Clock::now();
  return message;
}

std::optional<xa::Response> Session::receive(Deadline deadline, const std::stop_token& stop) {
  const std::optional<std::string> message = next_message(deadline, stop);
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

// A leader whose host has died or hangs closes no connection.
void Session::watch_for_successor(Deadline deadline, const std::stop_token& stop) {
  while (after(kSuspicion) < deadline && channel_.quiet_until(after(kSuspicion), stop)) {
    if (!superseded() && directory_->take_turn_to_look(kSuspicion)) {
      look_for_successor(*directory_, place_);
    }
    if (superseded() && channel_.quiet()) channel_.close();
  }
}

bool Session::superseded() const {
  return directory_->has_several() && directory_->superseded(welcome_);
}

// The daemon answers at once about an id that is none.
bool Session::responsive() {
  if (!directory_->has_several() || Clock::now() < heard_ + kLongestUnheard) return true;
  return ask<xa::Report>(xa::Inquire{}, after(2 * kSuspicion)) && reusable();
}

bool Session::reusable() const {
  return !dismissed_ && sequence_ < std::numeric_limits<std::uint32_t>::max() &&
         origin_.is_here() && !superseded() && channel_.quiet();
}

}  // namespace tmd::client
