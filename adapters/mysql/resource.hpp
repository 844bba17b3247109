// adapters/mysql/resource.hpp: a MySQL or MariaDB database, as the daemon reaches it.
#pragma once

#include <memory>

#include "xa/resource.hpp"

namespace tmd::mysql {

// Does not connect yet.
std::unique_ptr<xa::Resource> make_resource(const xa::ResourceConfig& config);

}  // namespace tmd::mysql
