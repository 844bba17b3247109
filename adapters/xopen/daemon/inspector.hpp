// adapters/xopen/daemon/inspector.hpp: the little that XA shows a DBA, and what it does not.
#pragma once

#include <memory>

#include "xa/inspector.hpp"

namespace tmd::xopen {

std::unique_ptr<xa::Inspector> make_inspector(const xa::ResourceConfig& config);

}  // namespace tmd::xopen
