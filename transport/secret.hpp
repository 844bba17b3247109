// transport/secret.hpp: makes the unguessable part of a token.
#pragma once

#include <string>

namespace tmd::transport {

// From the kernel's generator. Throws std::system_error.
std::string new_secret();

}  // namespace tmd::transport
