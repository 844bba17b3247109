// tmd/operations.hpp: brings operators' commands to the engine.
#pragma once

#include "tmd/admin.hpp"

namespace tmd::wire {
class Operation;
class RestorePointRequest;
}  // namespace tmd::wire

namespace tmd::daemon {

// Also for a caller without the admin role, whose attempt is audited and refused.
void operate(const AdminContext& context, const Caller& caller, const wire::Operation& request,
             const Respond& respond);

// The same for a command that has a request of its own.
void run_audited(const AdminContext& context, const Caller& caller,
                 const recovery::Operation& operation, bool preview, const Respond& respond);

void make_restore_point(const AdminContext& context, const Caller& caller,
                        const wire::RestorePointRequest& request, const Respond& respond);

}  // namespace tmd::daemon
