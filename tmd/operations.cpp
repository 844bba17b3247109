#include "tmd/operations.hpp"

#include <fmt/core.h>

#include "xa/tmd.pb.h"
#include "xa/wire.hpp"

namespace tmd::daemon {
namespace {

using Action = recovery::Operation::Action;

wire::Response response_of(const xa::Ruling& ruling) {
  wire::Response response;
  response.mutable_ruling()->set_refusal(xa::utf8(ruling.refusal));
  response.mutable_ruling()->set_consequence(xa::utf8(ruling.consequence));
  response.mutable_ruling()->set_needs_force(ruling.needs_force);
  return response;
}

recovery::Operation operation_of(const wire::Operation& request, const Caller& caller) {
  if (!wire::Operation::Action_IsValid(request.action())) {
    throw xa::ProtocolError("an operation is of a kind that this tmd does not know");
  }
  if (std::max(request.target().size(), request.reason().size()) > xa::kMaxText) {
    throw xa::ProtocolError(fmt::format("a name or a reason has at most {} bytes", xa::kMaxText));
  }
  return {.action = static_cast<Action>(request.action()),
          .target = request.target(),
          .resource = request.resource(),
          .actor = caller.identity,
          .reason = request.reason(),
          .force = request.force(),
          .consequence = request.consequence()};
}

}  // namespace

void operate(const AdminContext& context, const Caller& caller, const wire::Operation& request,
             const Respond& respond) {
  const recovery::Operation operation = operation_of(request, caller);
  recovery::Operations& operations = context.engine.operations();
  if (!caller.admin) {
    operations.refuse(operation, "the caller does not have the admin role", context.clock.now());
    throw lacks_admin_role(caller);
  }
  if (request.preview()) return respond(response_of(operations.preview(operation)));

  const auto answer = [&context, respond, epoch = operations.epoch()](const xa::Ruling& ruling) {
    if (context.engine.operations().epoch() != epoch) context.renew_sessions();
    respond(response_of(ruling));
  };
  operations.perform(operation, answer, context.clock.now());
}

}  // namespace tmd::daemon
