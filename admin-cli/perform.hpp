// admin-cli/perform.hpp: sends an audited command, after showing what it would do and asking.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "admin-cli/operate.hpp"
#include "xa/operations.pb.h"

namespace tmd::cli {

// Throws unless it is done. `deed` completes "could not ...".
wire::Ruling perform(const GlobalOptions& global, wire::Operation::Action action,
                     const OperateOptions& options, std::string_view deed,
                     const std::function<std::string()>& evidence = {});

void print_done(const GlobalOptions& global, const wire::Ruling& ruling);

}  // namespace tmd::cli
