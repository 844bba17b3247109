// tests/chaos/storm.hpp: breaks and mends a town at random.
//
// The clients, the daemons, each database, etcd and the network have a thread each, so faults
// overlap.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "tests/chaos/town.hpp"

namespace tmd::test {

using FaultCounts = std::map<std::string, int>;  // by kind

// Pauses or kills it for a while, and names the fault.
std::string strike_service(const std::string& name, Service& service, Dice& dice,
                           const std::function<void()>& start);

// Returns once `over` is true and all is mended. Throws if a server ends by itself or cannot start.
// From the time of the truce on, each daemon's process is left to live.
FaultCounts storm(Town& town, std::uint32_t seed, const std::function<bool()>& over,
                  std::chrono::steady_clock::time_point truce);

}  // namespace tmd::test
