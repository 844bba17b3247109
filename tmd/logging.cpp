#include "tmd/logging.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

namespace tmd::daemon {

void start_logging(const std::string& level) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("tmd"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l: %v");
  spdlog::set_level(spdlog::level::from_str(level));
}

void log(xa::Severity severity, std::string_view text) {
  const spdlog::level::level_enum level = severity == xa::Severity::Error     ? spdlog::level::err
                                          : severity == xa::Severity::Warning ? spdlog::level::warn
                                                                              : spdlog::level::info;
  spdlog::log(level, "{}", xa::printable(text));
}

}  // namespace tmd::daemon
