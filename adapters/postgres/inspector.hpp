// adapters/postgres/inspector.hpp: a PostgreSQL database, as a DBA wants to see it.
#pragma once

#include <memory>

#include "xa/inspector.hpp"

namespace tmd::postgres {

// Does not connect yet.
std::unique_ptr<xa::Inspector> make_inspector(const xa::ResourceConfig& config);

}  // namespace tmd::postgres
