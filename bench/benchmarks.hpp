// bench/benchmarks.hpp: each benchmark starts servers of its own and prints Markdown.
#pragma once

#include <vector>

namespace tmd::bench {

// What a transfer costs on each commit path, beside other ways to make it.
void transfer(int rounds, int slice_ms);

// How long a killed client's rows stay locked.
void takeover(int samples);

// How long a daemon takes to finish the transactions that it finds in doubt.
void restart(const std::vector<int>& sizes);

}  // namespace tmd::bench
