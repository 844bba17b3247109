# Prometheus alert rules for tmd. TmdDown assumes that its scrape job is named "tmd".
groups:
  - name: tmd
    rules:
      - alert: TmdDown
        expr: up{job="tmd"} == 0 or absent(up{job="tmd"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: tmd does not answer
          description: Prepared branches keep their locks until it is back. See its log.

      - alert: TmdNoLeader
        expr: tmd_group_has_leader == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: tmd sees no leader in its group
          description: Run tmctl status for the cause, and check that etcd has a quorum.

      - alert: TmdNoStandby
        expr: tmd_group_members == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No daemon could take over from this one
          description: Start the group's other daemons.

      - alert: TmdEtcdNotCompacted
        expr: tmd_etcd_compaction_hindered == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: etcd grows, and tmd may not compact it
          description: Set etcd_compaction to "always", or to "never" if something else compacts.

      - alert: TmdMixedOutcome
        expr: tmd_mixed_transactions > 0
        labels: {severity: critical}
        annotations:
          summary: A transaction was committed on some databases only
          description: Run tmctl list, repair the data, then run tmctl forget.

      - alert: TmdLogFailing
        expr: tmd_log_failing == 1
        labels: {severity: critical}
        annotations:
          summary: tmd cannot write its log, and refuses commits
          description: Run tmctl status for the cause, and check the disk.

      - alert: TmdLogDistrusted
        expr: tmd_log_distrusted == 1
        labels: {severity: critical}
        annotations:
          summary: tmd runs on an old copy of its log, and decides nothing
          description: Put the current log back, or run tmctl accept --log.

      - alert: TmdBranchStuck
        expr: tmd_oldest_prepared_branch_age_seconds > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A prepared branch holds locks on {{ $labels.resource }}
          description: Run tmctl blockers.

      - alert: TmdResourceDown
        expr: tmd_resource_up == 0 unless tmd_resource_draining == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: tmd cannot use {{ $labels.resource }}
          description: Run tmctl status for the cause.

      - alert: TmdScanStale
        expr: tmd_scan_age_seconds > 60 and tmd_resource_up == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: tmd has stopped scanning {{ $labels.resource }}
          description: The database may be hanging. Run tmctl status.

      - alert: TmdLogSlow
        expr: histogram_quantile(0.99, rate(tmd_log_write_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Commits wait for a slow disk
          description: Check what else writes to the disk of data_dir.

      - alert: TmdSagasHeldUp
        expr: tmd_sagas_held_up > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Sagas {{ $labels.saga }} cannot get to their resource or service
          description: Run "tmctl saga list" for the cause.

      - alert: TmdSagaParked
        expr: tmd_sagas_parked > 0
        labels: {severity: critical}
        annotations:
          summary: A saga {{ $labels.saga }} is half done, and waits for an operator
          description: Run "tmctl saga list --state parked", mend the cause, and retry it.

      - alert: TmdConnectionsNearLimit
        expr: tmd_connections / tmd_connections_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: tmd is close to refusing connections
          description: Look for a client that leaks them, or raise limits.connections.

      - alert: TmdReloadRefused
        expr: tmd_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: tmd refused its new config
          description: Its next start may fail. Run tmd with --check-config.

      - alert: TmdCertificateExpiring
        expr: tmd_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.certificate }} certificate expires within 14 days
          description: Replace the file, and reload tmd.

      - alert: TmdRouteHeldUp
        expr: tmd_outbox_route_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The route {{ $labels.route }} delivers nothing
          description: Run tmctl outbox status for the cause.

      - alert: TmdMessageParked
        expr: tmd_outbox_parked > 0
        labels: {severity: warning}
        annotations:
          summary: A message of the route {{ $labels.route }} holds up its key
          description: Run tmctl outbox parked, and then retry or discard it.

      - alert: TmdBacklogOld
        expr: tmd_outbox_oldest_age_seconds > 300 and tmd_outbox_parked == 0 and tmd_outbox_route_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The route {{ $labels.route }} is falling behind
          description: Run tmctl outbox status, and see whether its destination is slow.

      - alert: TmdTopicUnrouted
        expr: tmd_outbox_unrouted > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Messages on {{ $labels.resource }} have no route
          description: tmctl outbox status names the topic. Add a route, and reload tmd.
