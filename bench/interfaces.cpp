// bench/interfaces.cpp: the same transfer through each interface, beside the bare C++ one.
#include "bench/interfaces.hpp"

#include "bench/benchmarks.hpp"
#include "bench/methods.hpp"

namespace tmd::bench {

void interfaces(const Rules& rules) {
  tournament(rules, {kLatency, kThroughput}, [](Arena& arena) {
    std::vector<Contender> field{
        {"C++", [&] { return through_tmd(arena, Client(arena.daemon().socket())); }, true}};
    for (const auto family : {
             connector_cpp,
             c_and_xopen,
             drivers,
             python,
             services,
         }) {
      std::ranges::move(family(arena), std::back_inserter(field));
    }
    return field;
  });
}

}  // namespace tmd::bench
