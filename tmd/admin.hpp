// tmd/admin.hpp: the answers to operators' questions, as encoded responses.
#pragma once

#include <string>

#include "recovery/engine.hpp"
#include "tmd/clock.hpp"

namespace tmd::daemon {

std::string encode_status(const recovery::Engine& engine, const Clock& clock);
std::string encode_listing(const recovery::Engine& engine, const Clock& clock);

}  // namespace tmd::daemon
