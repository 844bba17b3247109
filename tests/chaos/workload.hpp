// tests/chaos/workload.hpp: work that goes on beside the transfers, under the same faults.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tests/chaos/audit.hpp"
#include "tests/chaos/dice.hpp"

namespace tmd::test {

struct Plague {
  std::chrono::milliseconds longest_calm;
  std::function<std::string(Dice&)> strike;  // breaks something, mends it, and names the fault
  std::chrono::steady_clock::time_point until = std::chrono::steady_clock::time_point::max();
};

struct Span {
  std::chrono::seconds time;       // over which the work is spread
  std::chrono::seconds retention;  // of everything that tmd and its guards remember
};

// Its calls come in this order.
class Workload {
 public:
  // The bank's servers are up, and no daemon is yet.
  using Maker = std::function<std::unique_ptr<Workload>(const Bank& bank, std::uint32_t seed)>;

  virtual ~Workload() = default;

  // Whole tables of TOML, for each start of a daemon. The resources are "orders" and "stock".
  virtual std::string settings() const = 0;

  // A daemon leads, and a client can find it at these addresses.
  virtual void start(const std::string& addresses) = 0;

  // The faults of its own services. Each gets a thread.
  virtual std::vector<Plague> plagues() = 0;

  // The faults go on until it is. For any thread, and often.
  virtual bool done() const = 0;

  // All is mended. Lets the work end, prints what there was, and audits it.
  virtual Findings close() = 0;
};

}  // namespace tmd::test
