// bench/do_nothing.hpp: transactions whose branches cost nothing, which leaves tmd's own cost.
#pragma once

#include "bench/runner.hpp"

namespace tmd::bench {

// For a daemon's config. They have no witnesses, because nothing would insert those, and so the
// path is the classic one.
std::vector<test::DaemonResource> do_nothing_resources(const Arena& arena);

Runner do_nothing(Arena& arena, const test::Daemon& daemon);

}  // namespace tmd::bench
