#include "tmd/saga_metrics.hpp"

#include "tmd/sagas/service.hpp"
#include "tmd/sagas/views.hpp"

namespace tmd::daemon {

void expose_sagas(Exposition& out, sagas::Service& service, xa::Time now) {
  using sagas::Census;
  if (!service.in_use()) return;
  const std::map<std::string, Census> all = sagas::census_of(service.scheduler(), now);
  const auto each = [&](auto value) {
    for (const auto& [name, census] : all) out.sample("saga", name, std::invoke(value, census));
  };
  out.gauge("tmd_sagas_running", "Sagas that are going forward.");
  each(&Census::running);
  out.gauge("tmd_sagas_compensating", "Sagas that have turned back.");
  each(&Census::compensating);
  out.gauge("tmd_sagas_parked", "Sagas that wait for an operator.");
  each(&Census::parked);
  out.gauge("tmd_sagas_held_up", "Sagas that cannot get to their resource or service.");
  each(&Census::held_up);
  out.gauge("tmd_oldest_saga_age_seconds", "Of those that have not ended; 0 if there is none.");
  each([&](const Census& census) {
    return Histogram::Seconds(now - std::min(census.oldest, now)).count();
  });
  out.counter("tmd_sagas_completed_total", "Sagas that this incarnation has completed.");
  each([](const Census& census) { return census.tally.completed; });
  out.counter("tmd_sagas_compensated_total", "Sagas that this incarnation has compensated.");
  each([](const Census& census) { return census.tally.compensated; });
  out.counter("tmd_saga_call_failures_total", "Calls that failed or got no answer.");
  each([](const Census& census) { return census.tally.failed_calls; });
}

}  // namespace tmd::daemon
