// tmd/outbox_requests.hpp: brings "tmctl outbox" to the routes, if there are any.
#pragma once

#include "tmd/admin.hpp"

namespace tmd::wire {
class Operation;
class ParkedRequest;
}  // namespace tmd::wire

namespace tmd::daemon {

void report_routes(const AdminContext& context, const Respond& respond);

void list_parked(const AdminContext& context, const wire::ParkedRequest& request,
                 const Respond& respond);

// Gives the operation its planner. False if the request is not about messages.
bool plan_for_outbox(const AdminContext& context, const wire::Operation& request,
                     recovery::Operation& operation);

}  // namespace tmd::daemon
