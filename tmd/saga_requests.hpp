// tmd/saga_requests.hpp: brings applications' and operators' requests to the sagas.
#pragma once

#include "tmd/admin.hpp"

namespace tmd::wire {
class Operation;
class SagaListRequest;
class SagaQuery;
class SagaStart;
class Status;
}  // namespace tmd::wire

namespace tmd::daemon {

// For any caller that the saga's table in the config lets in.
void start_saga(const AdminContext& context, const Caller& caller, const wire::SagaStart& request,
                const Respond& respond);
void show_saga(const AdminContext& context, const Caller& caller, const wire::SagaQuery& request,
               const Respond& respond);

void list_sagas(const AdminContext& context, const wire::SagaListRequest& request,
                const Respond& respond);

// Leaves the status as it is if there are no sagas.
void count_sagas(const AdminContext& context, wire::Status& status);

// Gives the operation its planner. False if the request is not about a saga.
bool plan_for_saga(const AdminContext& context, const wire::Operation& request,
                   recovery::Operation& operation);

}  // namespace tmd::daemon
