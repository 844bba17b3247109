// tmd/saga_metrics.hpp: the sagas' metrics. A daemon without sagas has none.
#pragma once

#include "tmd/admin.hpp"
#include "tmd/exposition.hpp"

namespace tmd::daemon {

void expose_sagas(Exposition& out, sagas::Service& service, xa::Time now);

}  // namespace tmd::daemon
