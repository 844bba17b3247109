// bench/benchmarks.hpp: each benchmark starts servers of its own and prints Markdown.
// bench/main.cpp says what each one measures.
#pragma once

#include <vector>

#include "bench/tournament.hpp"

namespace tmd::bench {

void transfer(const Rules& rules);
void one_database(const Rules& rules);
void settings(const Rules& rules);
void interfaces(const Rules& rules);
void alone(const Rules& rules);
void replication(const Rules& rules);
void deadlock_search(const Rules& rules);
void sagas(const Rules& rules);

void memory(int transactions, bool on_databases);
void waiting_sagas(int count);
void deadlocks(int samples);
void snapshots(const Rules& rules, int samples);
void takeover(int samples);
void failover(int samples);
void etcd_storage(int seconds, int retention);
void restart(const std::vector<int>& sizes);
void scale(const std::string& part);
void outbox_drain(int messages, int rounds, const std::string& routes);
void outbox_latency(int samples);

}  // namespace tmd::bench
