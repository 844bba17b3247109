// tmd/sagas/views.hpp: sagas as clients, operators and metrics see them.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "workflows/sagas/scheduler.hpp"

namespace tmd::wire {
class Response;
class Saga;
class SagaListRequest;
}  // namespace tmd::wire

namespace tmd::sagas {

enum class Detail { Summary, Results, Timeline };

void describe(const Scheduler& scheduler, const Saga& saga, Detail detail, Time now,
              wire::Saga& out);

wire::Response response_of(const Refusal& refusal);

// One page, now or later.
void list(Scheduler& scheduler, Runtime& runtime, const wire::SagaListRequest& request, Time now,
          const std::function<void(const wire::Response&)>& respond);

struct Census {
  std::uint64_t running = 0;
  std::uint64_t compensating = 0;
  std::uint64_t parked = 0;
  std::uint64_t held_up = 0;  // not parked, and unable to reach the place of their call
  Time oldest = kNever;
  Tally tally;
};

// By name, with each saga of the config.
std::map<std::string, Census> census_of(const Scheduler& scheduler, Time now);

}  // namespace tmd::sagas
