// admin-cli/failure.hpp: how tmctl ends when a command throws.
#pragma once

#include <span>
#include <string>

#include "admin-cli/commands.hpp"

namespace tmd::cli {

// The exception that is being handled, with its exit code.
Failure current_failure();

// Prints it for people on standard error and, if asked, as JSON on standard output. A URL among
// the arguments may hold a password, so it is left out wherever the message repeats it.
void report(const Failure& failure, bool json, std::span<const std::string> arguments);

}  // namespace tmd::cli
