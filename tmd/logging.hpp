// tmd/logging.hpp: the daemon's messages to its operator, one line each, on standard error.
#pragma once

#include <string>
#include <string_view>

#include "xa/actions.hpp"

namespace tmd::daemon {

void configure_logging(const std::string& level, bool json);
void log(xa::Severity severity, std::string_view text);

}  // namespace tmd::daemon
