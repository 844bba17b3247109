// tests/simulation/sagas/world.hpp: one run of sagas. Its seed picks their steps, the faults and
// what the operator does. Once the faults stop, each saga must end with all its effects or with
// none.
#pragma once

#include <cstdint>

#include "tests/simulation/situations.hpp"

namespace tmd::simulation {

// Throws if a promise is broken.
void simulate_sagas(std::uint64_t seed, bool tracing, Tally& tally);

}  // namespace tmd::simulation
