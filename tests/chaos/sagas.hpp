// tests/chaos/sagas.hpp: sagas as a workload. One kind has only SQL steps. The other also calls a
// service that stalls, fails and hangs up, and that has tmd::Guard around its work.
//
// Each call that takes effect adds a row to the table "deeds", so that is what the audit goes by.
#pragma once

#include "tests/chaos/workload.hpp"

namespace tmd::test {

Workload::Maker saga_workload(int count, Span span);

}  // namespace tmd::test
