// bench/bitronix.hpp: Bitronix, a transaction manager for Java, as a contender.
#pragma once

#include <vector>

#include "bench/tournament.hpp"

namespace tmd::bench {

enum class Resources { Databases, DoNothing };

// With its defaults, and tuned. Each is a yardstick.
std::vector<Contender> bitronix(const Arena& arena, Resources resources);

}  // namespace tmd::bench
