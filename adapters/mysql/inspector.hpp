// adapters/mysql/inspector.hpp: a MySQL or MariaDB database, as a DBA wants to see it.
#pragma once

#include <memory>

#include "xa/inspector.hpp"

namespace tmd::mysql {

// Does not connect yet.
std::unique_ptr<xa::Inspector> make_inspector(const xa::ResourceConfig& config);

}  // namespace tmd::mysql
