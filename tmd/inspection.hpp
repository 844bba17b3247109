// tmd/inspection.hpp: looks into the databases for a DBA.
//
// Invariant: the engine never waits for it. Each look has a connection of its own, each database a
// thread of its own, and one that hangs is reported as such beside the answers of the others.
#pragma once

#include <chrono>
#include <map>
#include <string>

#include "tmd/admin.hpp"
#include "tmd/lane.hpp"

namespace tmd::wire {
class InspectionRequest;
}

namespace tmd::daemon {

class Inspections {
 public:
  explicit Inspections(const AdminContext& context);

  void start(const wire::InspectionRequest& request, Respond respond);

 private:
  struct Pace {
    std::chrono::steady_clock::time_point next_look;
  };
  struct Collector {};

  const AdminContext& context_;

  // Joined last: dropping the looks that have not begun is what ends its wait for them.
  Lane<Collector> collector_;
  std::map<std::string, Lane<Pace>> lanes_;
};

}  // namespace tmd::daemon
