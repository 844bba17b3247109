#include "tmd/outbox_requests.hpp"

#include "tmd/outbox/service.hpp"
#include "xa/tmd.pb.h"

namespace tmd::daemon {

void report_routes(const AdminContext& context, const Respond& respond) {
  const auto answer = [respond](const wire::OutboxStatus& status) {
    wire::Response response;
    *response.mutable_outbox() = status;
    respond(response);
  };
  if (!context.outbox) return answer({});
  context.outbox->fresh_status(answer, context.clock.now());
}

void list_parked(const AdminContext& context, const wire::ParkedRequest& request,
                 const Respond& respond) {
  const auto answer = [respond](const wire::ParkedMessages& page) {
    wire::Response response;
    *response.mutable_parked() = page;
    respond(response);
  };
  if (context.outbox) return context.outbox->list_parked(request, answer);
  wire::ParkedMessages page;
  page.set_refusal(outbox::kNoSuchRoute);
  answer(page);
}

bool plan_for_outbox(const AdminContext& context, const wire::Operation& request,
                     recovery::Operation& operation) {
  const bool retry = request.action() == wire::Operation::RETRY_MESSAGE;
  if (!retry && request.action() != wire::Operation::DISCARD_MESSAGE) return false;
  operation.verb = retry ? "outbox-retry" : "outbox-discard";
  operation.target = request.target();
  operation.planner = [routes = context.outbox, retry, target = request.target()] {
    if (!routes) return recovery::Plan{{outbox::kNoSuchRoute}};
    return routes->plan(retry ? outbox::Release::Retry : outbox::Release::Discard, target);
  };
  return true;
}

}  // namespace tmd::daemon
