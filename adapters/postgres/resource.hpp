// adapters/postgres/resource.hpp: a PostgreSQL database, as the daemon reaches it.
#pragma once

#include <memory>

#include "xa/resource.hpp"

namespace tmd::postgres {

// Does not connect yet.
std::unique_ptr<xa::Resource> make_resource(const xa::ResourceConfig& config);

}  // namespace tmd::postgres
