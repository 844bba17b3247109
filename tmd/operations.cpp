#include "tmd/operations.hpp"

#include <fmt/format.h>

#include "tmd/group.hpp"
#include "tmd/outbox/service.hpp"
#include "tmd/outbox_requests.hpp"
#include "tmd/saga_requests.hpp"
#include "xa/tmd.pb.h"
#include "xa/token.hpp"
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

void require_short(const std::string& name, const std::string& reason) {
  if (std::max(name.size(), reason.size()) > xa::kMaxText) {
    throw xa::ProtocolError(fmt::format("a name or a reason has at most {} bytes", xa::kMaxText));
  }
}

recovery::Operation operation_of(const wire::Operation& request, const Caller& caller) {
  if (!wire::Operation::Action_IsValid(request.action())) {
    throw xa::ProtocolError("an operation is of a kind that this tmd does not know");
  }
  return {.target = std::string(xa::without_secret(request.target())),
          .resource = request.resource(),
          .actor = caller.identity,
          .reason = request.reason(),
          .force = request.force(),
          .consequence = request.consequence()};
}

void describe_handover(const Group* group, recovery::Operation& operation) {
  operation.target = group ? group->name() : "tmd";
  if (!group) {
    operation.obstacle = "its log is not in etcd, so it has no standby";
  } else if (group->view().members.size() < 2) {
    operation.obstacle = "no standby is running";
  }
}

}  // namespace

void operate(const AdminContext& context, const Caller& caller, const wire::Operation& request,
             const Respond& respond) {
  recovery::Operation operation = operation_of(request, caller);
  if (plan_for_saga(context, request, operation) || plan_for_outbox(context, request, operation)) {
    return run_audited(context, caller, operation, request.preview(), respond);
  }
  static_assert(static_cast<int>(Action::HandOver) == wire::Operation::HAND_OVER);
  operation.action = static_cast<Action>(request.action());
  if (operation.action == Action::HandOver) describe_handover(context.group, operation);
  run_audited(context, caller, operation, request.preview(), respond);
}

void run_audited(const AdminContext& context, const Caller& caller,
                 const recovery::Operation& operation, bool preview, const Respond& respond) {
  require_short(operation.target, operation.reason);
  recovery::Operations& operations = context.engine.operations();
  if (!caller.admin) {
    operations.refuse(operation, "the caller does not have the admin role", context.clock.now());
    throw lacks_admin_role(caller);
  }
  if (preview) return respond(response_of(operations.preview(operation)));

  const auto answer = [&context, respond, hands_over = operation.action == Action::HandOver,
                       epoch = operations.epoch()](const xa::Ruling& ruling) {
    if (context.engine.operations().epoch() != epoch) context.renew_sessions();
    respond(response_of(ruling));
    if (hands_over && ruling.refusal.empty()) context.group->hand_over();
  };
  operations.perform(operation, answer, context.clock.now());
}

void make_restore_point(const AdminContext& context, const Caller& caller,
                        const wire::RestorePointRequest& request, const Respond& respond) {
  require_short(request.name(), request.reason());
  if (context.outbox) context.outbox->hold();
  const auto answer = [respond, routes = context.outbox,
                       name = request.name()](const recovery::RestorePoints::Result& made) {
    if (routes) routes->release();
    wire::Response response;
    wire::RestorePoint& point = *response.mutable_restore_point();
    point.set_name(name);
    point.set_refusal(xa::utf8(made.refusal));
    for (const auto& [resource, position] : made.positions) {
      (*point.mutable_positions())[resource] = xa::utf8(position);
    }
    respond(response);
  };
  context.engine.restore_points().create({request.name(),
                                          {request.resources().begin(), request.resources().end()},
                                          caller.identity,
                                          request.reason()},
                                         answer, context.clock.now());
}

}  // namespace tmd::daemon
