// tmd/audit.hpp: serves the audit trail, in pages so short that commits hardly wait for them.
#pragma once

#include "tmd/admin.hpp"

namespace tmd::wire {
class AuditRequest;
}

namespace tmd::daemon {

void read_audit(const AdminContext& context, const wire::AuditRequest& request,
                const Respond& respond);

}  // namespace tmd::daemon
