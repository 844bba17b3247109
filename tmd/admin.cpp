#include "tmd/admin.hpp"

#include <fmt/format.h>

#include "tmd/audit.hpp"
#include "tmd/inspection.hpp"
#include "tmd/operations.hpp"
#include "tmd/outbox_requests.hpp"
#include "tmd/saga_requests.hpp"
#include "tmd/status.hpp"
#include "xa/tmd.pb.h"

namespace tmd::daemon {

xa::ProtocolError lacks_admin_role(const Caller& caller) {
  return xa::ProtocolError{fmt::format("{} does not have the admin role", caller.identity)};
}

Admin::Admin(AdminContext context)
    : context_(std::move(context)), inspections_(std::make_shared<Inspections>(context_)) {}

void Admin::handle(const Caller& caller, std::string_view bytes,
                   std::function<void(const std::string&)> answer) {
  wire::Request request;
  // It was decoded once.
  std::ignore = request.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  const Respond respond = [answer = std::move(answer)](const wire::Response& response) {
    answer(response.SerializeAsString());
  };
  if (request.has_operation()) return operate(context_, caller, request.operation(), respond);
  if (request.has_start_saga()) return start_saga(context_, caller, request.start_saga(), respond);
  if (request.has_saga()) return show_saga(context_, caller, request.saga(), respond);
  if (!caller.admin) throw lacks_admin_role(caller);
  switch (request.kind_case()) {
    case wire::Request::kStatus: return respond(status_of(context_));
    case wire::Request::kList: return respond(listing_of(context_));
    case wire::Request::kAudit: return read_audit(context_, request.audit(), respond);
    case wire::Request::kInspection: return inspections_->start(request.inspection(), respond);
    case wire::Request::kRestorePoint:
      return make_restore_point(context_, caller, request.restore_point(), respond);
    case wire::Request::kListSagas: return list_sagas(context_, request.list_sagas(), respond);
    case wire::Request::kOutbox: return report_routes(context_, respond);
    case wire::Request::kParked: return list_parked(context_, request.parked(), respond);
    case wire::Request::kRecover:
      context_.engine.hurry(context_.clock.now());
      return respond(status_of(context_));
    default: throw xa::ProtocolError("a request is of a kind that this tmd does not know");
  }
}

}  // namespace tmd::daemon
