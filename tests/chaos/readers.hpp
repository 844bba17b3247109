// tests/chaos/readers.hpp: snapshots as a workload. In each one, the transfers that write to both
// ledgers must cancel out.
#pragma once

#include "tests/chaos/workload.hpp"

namespace tmd::test {

Workload::Maker readers();

}  // namespace tmd::test
