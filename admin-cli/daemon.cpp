#include "admin-cli/daemon.hpp"

#include <fmt/core.h>

#include "client/session.hpp"

namespace tmd::cli {
namespace {

constexpr std::chrono::seconds kPatience(10);

}  // namespace

wire::Response ask(const GlobalOptions& global, const wire::Request& request,
                   wire::Response::KindCase expected) {
  client::Session session(global.socket, global.client, xa::Duration::zero());
  const client::Deadline deadline = client::after(kPatience);
  session.channel().send(request.SerializeAsString(), deadline);  // a failure closes the channel

  while (const std::optional<std::string> message = session.channel().receive(deadline)) {
    wire::Response response;
    if (!response.ParseFromString(*message)) break;
    if (response.kind_case() == expected) return response;
    if (response.has_failure()) {
      throw xa::Problem("tmd refused the request", response.failure().message());
    }
    if (!response.has_goodbye()) break;
  }
  throw Failure(Exit::NoDaemon,
                xa::Problem(fmt::format("tmd at \"{}\" did not answer", global.socket), "",
                            "It may be stopping or stuck. See its log."));
}

}  // namespace tmd::cli
