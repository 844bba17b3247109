// tests/simulation/main.cpp: runs the protocol's real code in a simulated world, once for each
// seed.
//
//   simulate [--runs COUNT] [--first SEED]   many runs; fails also if a situation was never reached
//   simulate --seed SEED [--trace]           one run, the same each time
//
// With --sagas, the world is that of sagas.
#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "tests/simulation/sagas/world.hpp"
#include "tests/simulation/world.hpp"

namespace tmd::simulation {
namespace {

constexpr int kMostFailures = 10;

bool of_sagas = false;
std::string replay_hint;

// A failed assertion must name its seed too.
void on_abort(int /*signal*/) {
  std::fflush(stdout);
  std::fputs(replay_hint.c_str(), stderr);
}

bool passes(std::uint64_t seed, bool tracing, Tally& tally) {
  replay_hint =
      fmt::format("  replay: simulate {}--seed {} --trace\n", of_sagas ? "--sagas " : "", seed);
  try {
    of_sagas ? simulate_sagas(seed, tracing, tally) : World(seed, tracing, tally).run();
    return true;
  } catch (const std::exception& error) {
    fmt::print("FAILED: {}\n{}", error.what(), replay_hint);
    return false;
  }
}

bool all_pass(std::uint64_t first, std::uint64_t runs) {
  Tally tally{};
  int failures = 0;
  for (std::uint64_t seed = first; seed < first + runs; ++seed) {
    if (!passes(seed, false, tally) && ++failures == kMostFailures) return false;
  }
  bool thorough = true;
  for (std::size_t i = 0; i < tally.size(); ++i) {
    if (kSituations[i].starts_with("a saga") != of_sagas) continue;
    thorough = thorough && tally[i] > 0;
    fmt::print("{:>9}  {}\n", tally[i] > 0 ? std::to_string(tally[i]) : "NEVER", kSituations[i]);
  }
  fmt::print("{} runs, {} failed\n", runs, failures);
  return failures == 0 && thorough;
}

}  // namespace
}  // namespace tmd::simulation

int main(int argc, char** argv) {
  using namespace tmd::simulation;
  std::uint64_t runs = 100'000;
  std::uint64_t first = 1;
  std::uint64_t seed = 0;
  bool tracing = false;
  CLI::App app("Runs tmd's protocol in a simulated world with faults.");
  app.add_option("--runs", runs, "How many seeds to run");
  app.add_option("--first", first, "The first of them");
  app.add_flag("--sagas", of_sagas, "Run sagas instead of transactions");
  CLI::Option* one = app.add_option("--seed", seed, "Run only this seed");
  app.add_flag("--trace", tracing, "Print each step of it")->needs(one);
  CLI11_PARSE(app, argc, argv);

  std::signal(SIGABRT, on_abort);
  Tally tally{};
  return (*one ? passes(seed, tracing, tally) : all_pass(first, runs)) ? 0 : 1;
}
