// tests/chaos/gauges.hpp: watches what must level off: the daemons' memory and descriptors, the
// log, and tmd's tables.
#pragma once

#include <map>
#include <string>
#include <thread>
#include <vector>

#include "tests/chaos/town.hpp"

namespace tmd::test {

class Gauges {
 public:
  // Reads them every few seconds, from that time on.
  Gauges(const Town& town, std::chrono::steady_clock::time_point from);

  // Stops, prints them, and names those that still grow.
  Findings close();

 private:
  struct Series {
    double noise = 0;
    std::vector<double> readings;
  };

  void note(const std::string& name, double noise, double reading);
  void read_daemon(std::size_t number);
  void read_log();
  void read_tables();

  const Town& town_;
  std::map<std::string, Series> series_;
  std::jthread reader_;
};

}  // namespace tmd::test
