#include "client/greeting.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <thread>

#include <tmd/errors.hpp>

#include "client/session.hpp"
#include "xa/wire.hpp"

namespace tmd::client {
namespace {

// With several addresses it is also the longest, so that a daemon that hangs hides no other.
constexpr xa::Duration kShortestGreeting{1000};

constexpr const char* kCheckItRuns = "Check that tmd is running, and that this is its socket.";

// What came of one try at one address.
struct Knock {
  // From the least to the most telling.
  enum class Kind { Hopeless, Unanswered, Stranded, Standby, Draining, Welcomed };

  Kind kind = Kind::Unanswered;
  std::string detail;
  std::string hint = kCheckItRuns;
  xa::Duration failover{};
  xa::Welcome welcome;
};
using Kind = Knock::Kind;

// What a daemon that is starting, stopping or busy looks like.
bool may_pass(std::error_code error) {
  return error == std::errc::no_such_file_or_directory || error == std::errc::connection_refused ||
         error == std::errc::connection_reset || error == std::errc::resource_unavailable_try_again;
}

Knock turned_away(const xa::Goodbye& goodbye) {
  if (!goodbye.standby) {
    return {Kind::Draining, "it is draining, to stop or to reload", "Try again shortly."};
  }
  const auto& [leader, trouble, failover] = *goodbye.standby;
  if (!trouble.empty()) {
    return {Kind::Stranded, "it is a standby, and " + trouble,
            "tmd takes no transactions until it reaches a majority of etcd's members."};
  }
  return {Kind::Standby,
          leader.empty() ? "it is a standby, and names no leader"
                         : fmt::format("it is a standby, and \"{}\" leads", leader),
          "Give the addresses of all the group's daemons, separated by commas.", failover};
}

std::optional<xa::Response> answer_to(const xa::Hello& hello, Channel& channel,
                                      Deadline deadline) try {
  channel.send(xa::encode(hello), deadline);  // a failure closes the channel
  const std::optional<std::string> message = channel.receive(deadline);
  return message ? std::optional(xa::decode_response(*message)) : std::nullopt;
} catch (const xa::ProtocolError&) {
  return std::nullopt;
}

Knock knock(Directory& directory, std::size_t place, Channel& channel, const xa::Hello& hello,
            Deadline deadline) {
  std::error_code error;
  try {
    error = channel.connect(directory.address(place), directory.options().tls, deadline);
  } catch (const xa::Problem& problem) {
    return {Kind::Hopeless, problem.what(), problem.hint()};
  }
  if (std::optional<xa::Response> answer = answer_to(hello, channel, deadline)) {
    if (const auto* failure = std::get_if<xa::Failure>(&*answer)) {
      throw Unavailable({.summary = "tmd refused the connection", .detail = failure->message});
    }
    if (const auto* goodbye = std::get_if<xa::Goodbye>(&*answer)) return turned_away(*goodbye);
    if (auto* welcome = std::get_if<xa::Welcome>(&*answer)) {
      directory.welcomed(place, *welcome);
      return {.kind = Kind::Welcomed, .welcome = std::move(*welcome)};
    }
  }
  directory.unanswered(place);
  if (!channel.tls_failure().empty()) {
    return {Kind::Hopeless, channel.tls_failure(), "Check both sides' certificates."};
  }
  if (!error) return {Kind::Unanswered, "it did not answer"};
  if (error == std::errc::permission_denied) {
    return {Kind::Hopeless, error.message(),
            "The socket is for its group, which is \"tmd-clients\" under the packaged service."};
  }
  return {may_pass(error) ? Kind::Unanswered : Kind::Hopeless, error.message()};
}

}  // namespace

Greeted greet(Directory& directory, Channel& channel, const xa::Hello& hello, xa::Duration wait) {
  Deadline started = after({});  // or the last sign of a drain
  const Deadline at_the_latest = after(
      wait > xa::Duration::zero() ? std::max(wait, directory.options().restart_timeout) : wait);
  const bool alone = !directory.has_several();
  Deadline give_up = after(wait);
  for (int attempts = 0;; ++attempts) {
    Knock best{Kind::Hopeless};
    std::vector<std::string> details;
    for (const std::size_t place : directory.places()) {
      const Deadline deadline = std::max(alone ? give_up : started, after(kShortestGreeting));
      Knock result = knock(directory, place, channel, hello, deadline);
      if (result.kind == Kind::Welcomed) return {place, std::move(result.welcome)};
      details.push_back(alone ? result.detail : directory.address(place) + ": " + result.detail);
      if (result.kind >= best.kind) best = std::move(result);
    }

    if (best.kind == Kind::Draining && alone) {
      channel.receive(at_the_latest);  // the daemon hangs up when its drain is over
      attempts = 0;
    }
    if (best.kind == Kind::Draining) {
      started = after({});
      give_up = std::max(give_up, after(wait));
    }
    give_up = std::min(std::max(give_up, started + best.failover), at_the_latest);
    const xa::Duration pause = xa::backoff(attempts, xa::Duration{2}, xa::Duration{50});
    if (best.kind == Kind::Hopeless || best.kind == Kind::Stranded || after(pause) >= give_up) {
      throw Unavailable({.summary = fmt::format("could not reach tmd at {}", directory.list()),
                         .detail = fmt::format("{}", fmt::join(details, "; ")),
                         .hint = best.hint});
    }
    std::this_thread::sleep_for(pause);
  }
}

void look_for_successor(Directory& directory, std::size_t of) try {
  const xa::Hello hello{.application = directory.options().application};
  Channel channel;
  for (const std::size_t place : directory.places()) {
    if (place == of) continue;
    if (knock(directory, place, channel, hello, after(kShortestGreeting)).kind == Kind::Welcomed) {
      return;
    }
  }
} catch (const Unavailable&) {
  // A daemon that refuses this client is of no use to it.
}

}  // namespace tmd::client
