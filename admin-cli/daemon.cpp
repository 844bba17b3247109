#include "admin-cli/daemon.hpp"

#include <fmt/format.h>

#include "client/session.hpp"
#include "xa/wire.hpp"

namespace tmd::cli {
namespace {

constexpr std::chrono::seconds kPatience(10);
constexpr std::chrono::seconds kStandbysPatience(1);

std::optional<wire::Response> exchange(client::Channel& channel, const wire::Request& request,
                                       wire::Response::KindCase expected,
                                       client::Deadline deadline) {
  channel.send(request.SerializeAsString(), deadline);  // a failure closes the channel
  while (const std::optional<std::string> message = channel.receive(deadline)) {
    wire::Response response;
    if (!response.ParseFromString(*message)) break;
    if (response.kind_case() == expected) return response;
    if (response.has_failure()) {
      throw xa::Problem("tmd refused the request", response.failure().message());
    }
    if (!response.has_goodbye()) break;
  }
  return std::nullopt;
}

wire::Response ask_waiting(const GlobalOptions& global, const wire::Request& request,
                           wire::Response::KindCase expected, bool for_a_leader) {
  const auto directory = std::make_shared<client::Directory>(global.socket, global.client);
  const bool waits = for_a_leader && directory->has_several();
  client::Session session(directory, waits ? global.client.connect_timeout : xa::Duration::zero());
  if (auto response = exchange(session.channel(), request, expected, client::after(kPatience))) {
    return std::move(*response);
  }
  throw Failure(Exit::NoDaemon,
                xa::Problem(fmt::format("tmd at \"{}\" did not answer", global.socket), "",
                            "It may be stopping or stuck. See its log."));
}

std::optional<wire::Response> ask_standby(const std::string& address, const ClientOptions& options,
                                          const wire::Request& request) {
  const client::Deadline deadline = client::after(kStandbysPatience);
  client::Channel channel;
  try {
    channel.connect(address, options.tls, deadline);
  } catch (const xa::Problem&) {
    return std::nullopt;  // the search for the leader has met the same
  }
  channel.send(xa::encode(xa::Hello{.application = options.application}), deadline);
  wire::Response greeting;
  std::ignore = greeting.ParseFromString(channel.receive(deadline).value_or(""));
  if (!greeting.has_welcome() && !greeting.goodbye().has_standby()) return std::nullopt;
  return exchange(channel, request, wire::Response::kStatus, deadline);
}

}  // namespace

wire::Response ask(const GlobalOptions& global, const wire::Request& request,
                   wire::Response::KindCase expected) {
  return ask_waiting(global, request, expected, true);
}

wire::Status status_of_any(const GlobalOptions& global) {
  wire::Request request;
  request.mutable_status();
  try {
    return ask_waiting(global, request, wire::Response::kStatus, false).status();
  } catch (const Unavailable&) {
    const client::Directory directory(global.socket, global.client);
    for (const std::size_t place : directory.places()) {
      if (const auto response = ask_standby(directory.address(place), global.client, request)) {
        return response->status();
      }
    }
    throw;
  }
}

}  // namespace tmd::cli
