// tmd/outbox_metrics.hpp: the routes' metrics, from the latest count. A scrape asks no database.
#pragma once

#include "tmd/admin.hpp"
#include "tmd/exposition.hpp"

namespace tmd::daemon {

void expose_outbox(Exposition& out, const outbox::Service& routes, xa::Time now);

}  // namespace tmd::daemon
