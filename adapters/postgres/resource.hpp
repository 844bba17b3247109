// adapters/postgres/resource.hpp: a PostgreSQL database, as the daemon reaches it.
#pragma once

#include <memory>

#include "adapters/common/sql_resource.hpp"

namespace tmd::postgres {

// Does not connect yet.
std::unique_ptr<adapters::SqlResource> make_resource(const xa::ResourceConfig& config);

}  // namespace tmd::postgres
