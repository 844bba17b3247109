#include "tmd/monitor.hpp"

#include <fmt/format.h>

#include "tmd/exposition.hpp"
#include "tmd/group.hpp"
#include "tmd/outbox_metrics.hpp"
#include "tmd/saga_metrics.hpp"

namespace tmd::daemon {
namespace {

double age(xa::Time since, xa::Time now) {
  return since < now ? Histogram::Seconds(now - since).count() : 0;
}

}  // namespace

// The branches on one resource that no client will finish.
struct Monitor::Leftovers {
  std::size_t pending = 0;
  std::size_t unclaimed = 0;
  xa::Time oldest = xa::kNever;
};

Page Monitor::page(std::string_view path) {
  if (path == "/healthz") return {200, "alive\n"};
  if (path == "/readyz") {
    const std::string reason = why_unready();
    return reason.empty() ? Page{200, "ready\n"} : Page{503, xa::printable(reason) + '\n'};
  }
  if (path != "/metrics") return {404, "there are /metrics, /healthz and /readyz\n"};

  Exposition out;
  expose_daemon(out);
  if (Incarnation* incarnation = reception_.incarnation) {
    expose_engine(out, incarnation->engine(), incarnation->clock());
    expose_sagas(out, incarnation->sagas(), incarnation->clock().now());
    if (const outbox::Service* routes = incarnation->outbox()) {
      expose_outbox(out, *routes, incarnation->clock().now());
    }
  }
  return {200, std::move(out.text)};
}

std::string Monitor::why_unready() const {
  if (reception_.group && !reception_.incarnation) return "tmd is a standby";
  if (!reception_.open) return "tmd is draining, or between two incarnations";
  const recovery::Engine& engine = reception_.incarnation->engine();
  const std::string& failure = engine.coordinator().court().log_failure;
  return failure.empty() ? engine.provenance().distrust() : "the log is failing: " + failure;
}

void Monitor::expose_daemon(Exposition& out) const {
  const Statistics& statistics = reception_.statistics;
  out.gauge("tmd_build_info", "The version of tmd.").sample("version", TMD_VERSION, 1);
  out.gauge("tmd_ready", "Whether /readyz answers 200.").sample(why_unready().empty());
  out.histogram("tmd_commit_duration_seconds", "Two-phase commits, as the daemon sees them.",
                statistics.commits);
  out.histogram("tmd_log_write_duration_seconds", "Writes to the log, with their sync.",
                statistics.log_writes);
  out.gauge("tmd_connections_limit", "The most clients at a time.").sample(reception_.max_sessions);
  out.counter("tmd_connections_dropped_total", "Connections that the daemon refused or ended.");
  for (std::size_t i = 0; i < kDropNames.size(); ++i) {
    out.sample("reason", kDropNames[i], statistics.drops[i]);
  }
  out.counter("tmd_reloads_total", "Reloads of the config.")
      .sample("result", "done", statistics.reloads_done)
      .sample("result", "refused", statistics.reloads_refused);
  out.gauge("tmd_last_reload_successful", "0 if the last reload was refused.")
      .sample(statistics.last_reload_done);
  if (const Group* group = reception_.group) {
    out.gauge("tmd_leader", "Whether this daemon leads its group.")
        .sample(group->view().mandate.has_value());
    out.gauge("tmd_group_has_leader", "0 also if etcd is out of reach.")
        .sample(group->leader() != nullptr);
    out.gauge("tmd_group_members", "The daemons in the group, with the leader.")
        .sample(group->view().members.size());
    out.gauge("tmd_etcd_compaction_hindered", "Whether tmd should compact etcd, and may not.")
        .sample(group->compaction_hindered());
  }
  const Config& config = reception_.config;
  bool named = false;
  for (const auto& [prefix, port] : {std::pair{"", &config.tcp}, {"http_", &config.http}}) {
    if (!*port || !(*port)->tls) continue;
    if (!std::exchange(named, true)) {
      out.gauge("tmd_certificate_expiry_timestamp_seconds", "The first expiry in each file.");
    }
    const TlsAccess& tls = *(*port)->tls;
    out.sample("certificate", prefix + std::string("server"),
               tls.certificate_expiry.time_since_epoch().count())
        .sample("certificate", prefix + std::string("client_ca"),
                tls.client_ca_expiry.time_since_epoch().count());
  }
}

void Monitor::expose_engine(Exposition& out, const recovery::Engine& engine, const Clock& clock) {
  const xa::Time now = clock.now();
  std::map<std::string, Leftovers> leftovers;
  count_unclaimed(engine, now, leftovers);
  std::size_t open = 0;
  std::size_t mixed = 0;
  xa::Time oldest_open = xa::kNever;
  for (const xa::Report& report : engine.noteworthy()) {
    const xa::Time begun = xa::TxId::parse(report.id).value_or(xa::TxId{}).begun;
    mixed += report.outcome == Outcome::Mixed;
    if (report.outcome == Outcome::InProgress) {
      ++open;
      oldest_open = std::min(oldest_open, begun);
    }
    for (const xa::Branch& branch : report.branches) {
      if (!branch.taken_over()) continue;
      Leftovers& there = leftovers[branch.resource];
      ++there.pending;
      there.oldest = std::min(there.oldest, begun);
    }
  }

  const xa::Court& court = engine.coordinator().court();
  out.gauge("tmd_incarnation", "The number of this run on the log.")
      .sample(engine.provenance().incarnation());
  out.gauge("tmd_log_failing", "Whether writes to the log fail.")
      .sample(!court.log_failure.empty());
  out.gauge("tmd_log_distrusted", "Whether the log is known to be an old copy.")
      .sample(!engine.provenance().distrust().empty());
  out.gauge("tmd_connections", "Clients with a session.")
      .sample(engine.coordinator().session_count());
  out.gauge("tmd_open_transactions", "Begun and not decided.").sample(open);
  out.gauge("tmd_oldest_open_transaction_age_seconds", "0 if there is none.")
      .sample(age(oldest_open, now));
  out.gauge("tmd_mixed_transactions", "Mixed outcomes that wait for an operator.").sample(mixed);
  out.counter("tmd_transactions_total", "Transactions that this incarnation has decided.")
      .sample("outcome", "committed", court.committed)
      .sample("outcome", "rolled_back", court.rolled_back);
  out.counter("tmd_deadlocks_total", "Deadlocks across databases that this incarnation has broken.")
      .sample(engine.deadlocks().count());

  const auto each = [&](const auto& resources, auto value) {
    for (const auto& [name, resource] : resources) out.sample("resource", name, value(resource));
  };
  using recovery::Site;
  out.gauge("tmd_resource_up", "Whether the database is reachable and fit for work.");
  each(engine.sites(), [](const Site& site) { return site.health() == recovery::Health::Ready; });
  out.gauge("tmd_resource_draining", "Whether an operator has drained it.");
  each(engine.sites(), [](const Site& site) { return site.draining_since().has_value(); });
  out.gauge("tmd_scan_age_seconds", "Since the last complete scan.");
  each(engine.sites(),
       [&](const Site& site) { return age(site.last_scan().value_or(clock.started()), now); });

  // A resource that has left the config keeps its pending branches.
  for (const auto& [name, site] : engine.sites()) leftovers.try_emplace(name);
  out.gauge("tmd_pending_branches", "Branches that the daemon has yet to finish.");
  each(leftovers, [](const Leftovers& there) { return there.pending; });
  out.gauge("tmd_unclaimed_branches", "Prepared branches that the daemon leaves alone.");
  each(leftovers, [](const Leftovers& there) { return there.unclaimed; });
  out.gauge("tmd_oldest_prepared_branch_age_seconds", "Pending or unclaimed; 0 if there is none.");
  each(leftovers, [&](const Leftovers& there) { return age(there.oldest, now); });
}

// MySQL does not tell when a branch was prepared, and only tmd's own names hold a time.
void Monitor::count_unclaimed(const recovery::Engine& engine, xa::Time now,
                              std::map<std::string, Leftovers>& leftovers) {
  const Sightings earlier = std::exchange(unclaimed_since_, {});
  for (const recovery::Unclaimed& branch : engine.scanner().unclaimed()) {
    const std::pair key(branch.resource, branch.name);
    xa::Time since = earlier.contains(key) ? earlier.at(key) : now;
    if (const auto id = xa::BranchId::parse(branch.name)) since = std::min(since, id->tx.begun);
    unclaimed_since_.emplace(key, since);
    Leftovers& there = leftovers[branch.resource];
    ++there.unclaimed;
    there.oldest = std::min(there.oldest, since);
  }
}

}  // namespace tmd::daemon
