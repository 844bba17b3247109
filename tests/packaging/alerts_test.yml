# For "promtool test rules". Each input starts healthy and goes bad: its alert must be silent in the
# first minute, and firing after fifteen.
rule_files: [../../conf/alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="tmd"}', values: 1 1 0x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdDown", alertstate="firing", job="tmd"}', value: 1}]

  - interval: 1m
    input_series:
      - &up {series: 'up{job="tmd"}', values: 1x20}
      - {series: 'tmd_mixed_transactions', values: 0 0 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdMixedOutcome", alertstate="firing"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_sagas_parked', values: 0 0 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdSagaParked", alertstate="firing"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_sagas_held_up', values: 0 0 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdSagasHeldUp", alertstate="firing"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_log_failing', values: 0 0 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdLogFailing", alertstate="firing"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_log_distrusted', values: 0 0 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdLogDistrusted", alertstate="firing"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_oldest_prepared_branch_age_seconds{resource="orders"}', values: 0+60x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdBranchStuck", alertstate="firing", resource="orders"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_resource_up{resource="orders"}', values: 1 1 0x20}
      - {series: 'tmd_resource_up{resource="drained"}', values: 0x20}
      - {series: 'tmd_resource_draining{resource="drained"}', values: 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdResourceDown", alertstate="firing", resource="orders"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_scan_age_seconds{resource="orders"}', values: 0+60x20}
      - {series: 'tmd_resource_up{resource="orders"}', values: 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdScanStale", alertstate="firing", resource="orders"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_log_write_duration_seconds_bucket{le="0.1"}', values: 0 9x20}
      - {series: 'tmd_log_write_duration_seconds_bucket{le="1"}', values: 0+9x20}
      - {series: 'tmd_log_write_duration_seconds_bucket{le="+Inf"}', values: 0+9x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdLogSlow", alertstate="firing"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_connections', values: 5 5 95x20}
      - {series: 'tmd_connections_limit', values: 100x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdConnectionsNearLimit", alertstate="firing"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_last_reload_successful', values: 1 1 0x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdReloadRefused", alertstate="firing"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_certificate_expiry_timestamp_seconds{certificate="server"}', values: 1209900x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdCertificateExpiring", alertstate="firing", certificate="server"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_group_has_leader', values: 1 1 0x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdNoLeader", alertstate="firing"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_group_members', values: 2 2 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdNoStandby", alertstate="firing"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_etcd_compaction_hindered', values: 0 0 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdEtcdNotCompacted", alertstate="firing"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_outbox_route_up', values: 1 1 0x20}
      - {series: 'tmd_outbox_parked', values: 0x22}
      - {series: 'tmd_outbox_oldest_age_seconds', values: 0 0 400x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdRouteHeldUp", alertstate="firing"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_outbox_route_up', values: 1x22}
      - {series: 'tmd_outbox_parked', values: 0 0 1x20}
      - {series: 'tmd_outbox_oldest_age_seconds', values: 0 0 400x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdMessageParked", alertstate="firing"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_outbox_route_up', values: 1x22}
      - {series: 'tmd_outbox_parked', values: 0x22}
      - {series: 'tmd_outbox_oldest_age_seconds', values: 0 0 400x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdBacklogOld", alertstate="firing"}', value: 1}]

  - interval: 1m
    input_series:
      - *up
      - {series: 'tmd_outbox_unrouted', values: 0 0 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count without (severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="TmdTopicUnrouted", alertstate="firing"}', value: 1}]
