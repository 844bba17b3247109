// admin-cli/outbox.hpp: tmctl outbox.
#pragma once

#include <string>

#include "admin-cli/operate.hpp"

namespace tmd::cli {

void outbox_status(const GlobalOptions& global);

// Of every route, if `route` is empty.
void outbox_parked(const GlobalOptions& global, const std::string& route, bool failing);

// The target is ROUTE/ID, or ROUTE/* for all.
void outbox_release(const GlobalOptions& global, const OperateOptions& options, bool discard);

}  // namespace tmd::cli
