# A sample, made by `python -m scripts.generate`.
# Its receivers send nothing until you give them an address: see docs/alerts.md.
route:
  receiver: team
  # Not by machine, so that a storm is one message. A machine that joins it sends it again.
  group_by: [alertname, pool, detector, cause]
  # Long enough for the alert of a root cause to arrive and inhibit those of its effects.
  group_wait: 2m
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - matchers: [severity="critical"]
      receiver: pager
      group_wait: 30s
      repeat_interval: 4h
    - matchers: [severity="info"]
      receiver: nobody

receivers:
  - name: pager
  - name: team
  - name: nobody

# Only warnings are ever inhibited, so a critical alert always gets through.
inhibit_rules:
  - source_matchers: [alertname=~"Poolwatch.+", severity="critical", detector!=""]
    target_matchers: [alertname=~"Poolwatch.+", severity="warning"]
    equal: [pool, detector, cause, machine]
  - source_matchers: [alertname="PoolwatchWidespread"]
    target_matchers: [alertname=~"Poolwatch.+", severity="warning"]
    equal: [pool, detector, cause]

  # A cause, and then its effects: on the same machine, unless the cause is about the whole pool.
  - source_matchers: [alertname=~"Poolwatch.+", detector="auth_failure", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="claim_failure"
      - severity="warning"
      - cause=~"not_authorized"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="crash_loop", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="claim_failure"
      - severity="warning"
      - cause=~"unreachable"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="disk_full", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="claim_failure"
      - severity="warning"
      - cause=~"unreachable"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="crash_loop", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="collector_down"
      - severity="warning"
      - cause=~"stopped"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="disk_full", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="collector_down"
      - severity="warning"
      - cause=~"stopped"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="disk_full", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="crash_loop"
      - severity="warning"
      - cause=~"fatal_error"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="crash_loop", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="eviction_loop"
      - severity="warning"
      - cause=~"startd_shutdown"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="hold_surge", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="failing_jobs"
      - severity="warning"
      - cause=~"cannot_start"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="hold_surge", about="pool"]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="failing_jobs"
      - severity="warning"
      - cause=~"cannot_start"
    equal: [pool]
  - source_matchers: [alertname=~"Poolwatch.+", detector="hold_surge", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="hold_loop"
      - severity="warning"
    equal: [pool, machine, cause]
  - source_matchers: [alertname=~"Poolwatch.+", detector="hold_surge", about="pool"]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="hold_loop"
      - severity="warning"
    equal: [pool, cause]
  - source_matchers: [alertname=~"Poolwatch.+", detector="crash_loop", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="job_restart"
      - severity="warning"
      - cause=~"schedd_down|lease_expired|starter_died"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="stale_ad", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="job_restart"
      - severity="warning"
      - cause=~"schedd_down|lease_expired"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="black_hole", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="job_restart"
      - severity="warning"
      - cause=~"starter_died"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="black_hole", about="pool"]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="job_restart"
      - severity="warning"
      - cause=~"starter_died"
    equal: [pool]
  - source_matchers: [alertname=~"Poolwatch.+", detector="crash_loop", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="negotiator_stalled"
      - severity="warning"
      - cause=~"stopped|unresponsive"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="collector_down", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="negotiator_stalled"
      - severity="warning"
      - cause=~"no_collector"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="collector_down", about="pool"]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="negotiator_stalled"
      - severity="warning"
      - cause=~"no_collector"
    equal: [pool]
  - source_matchers: [alertname=~"Poolwatch.+", detector="crash_loop", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="schedd_unreachable"
      - severity="warning"
      - cause=~"stopped"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="disk_full", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="schedd_unreachable"
      - severity="warning"
      - cause=~"stopped"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="black_hole", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="shadow_exception_loop"
      - severity="warning"
      - cause=~"starter_error"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="black_hole", about="pool"]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="shadow_exception_loop"
      - severity="warning"
      - cause=~"starter_error"
    equal: [pool]
  - source_matchers: [alertname=~"Poolwatch.+", detector="auth_failure", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="stale_ad"
      - severity="warning"
      - cause=~"updates_denied"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="collector_down", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="stale_ad"
      - severity="warning"
      - cause=~"collector_down"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="collector_down", about="pool"]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="stale_ad"
      - severity="warning"
      - cause=~"collector_down"
    equal: [pool]
  - source_matchers: [alertname=~"Poolwatch.+", detector="schedd_unreachable", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="stale_ad"
      - severity="warning"
      - cause=~"host_unreachable|daemon_down"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="crash_loop", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="stale_ad"
      - severity="warning"
      - cause=~"daemon_down"
    equal: [pool, machine]
  - source_matchers: [alertname=~"Poolwatch.+", detector="stale_ad", machine!=""]
    target_matchers:
      - alertname=~"Poolwatch.+"
      - detector="unmatched_job"
      - severity="warning"
      - cause=~"slot_ad_stale"
    equal: [pool, machine]

  - source_matchers: [alertname=~"Poolwatch(NoWorker|PartitionsUnowned|NoLogs)"]
    target_matchers: [alertname=~"Poolwatch(ShipperSilent|Lagging)"]
    equal: [pool]
  - source_matchers: [alertname=~"Poolwatch(CollectorDown|ManagerSilent)", severity="critical"]
    target_matchers: [alertname="PoolwatchShipperSilent"]
    equal: [pool]
  - source_matchers: [alertname="PoolwatchStaleAd", cause="host_unreachable", machine!=""]
    target_matchers: [alertname="PoolwatchShipperSilent"]
    equal: [pool, machine]
