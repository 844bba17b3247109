// bench/main.cpp: the command line of scripts/bench.
#include <CLI/CLI.hpp>
#include <iostream>

#include "bench/benchmarks.hpp"

int main(int argc, char** argv) try {
  int rounds = 3;
  int slice_ms = 350;
  int samples = 100;
  std::vector<int> sizes{1000, 10'000};

  CLI::App app("Measures tmd on throw-away database servers.", "scripts/bench");
  app.require_subcommand(1);
  app.option_defaults()->always_capture_default();
  const CLI::Range positive(1, 100'000);

  CLI::App* transfer = app.add_subcommand("transfer", "Latency and throughput of each commit path");
  transfer->add_option("--rounds", rounds, "How often each contender is measured")->check(positive);
  transfer->add_option("--slice-ms", slice_ms, "For how long, each time")->check(positive);
  transfer->callback([&] { tmd::bench::transfer(rounds, slice_ms); });

  CLI::App* takeover = app.add_subcommand("takeover", "From a client's death to free locks");
  takeover->add_option("--samples", samples, "Clients to kill at each step")->check(positive);
  takeover->callback([&] { tmd::bench::takeover(samples); });

  CLI::App* restart = app.add_subcommand("restart", "From the daemon's start to nothing in doubt");
  restart->add_option("--transactions", sizes, "How many are in doubt")->check(positive);
  restart->callback([&] { tmd::bench::restart(sizes); });

  CLI11_PARSE(app, argc, argv);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "ERROR:  " << error.what() << '\n';
  return 1;
}
