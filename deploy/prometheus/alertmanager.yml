# A sample. Its receivers send nothing until you give them an address: see docs/alerts.md.
route:
  receiver: team
  group_by: [alertname, pool, detector, cause]
  # Long enough for the alert of a root cause to arrive and inhibit those of its effects.
  group_wait: 2m
  group_interval: 15m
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
    equal: [pool, detector, cause]

  # A cause, and then its effects.
  - source_matchers: [alertname="PoolwatchAuthFailure"]
    target_matchers: [alertname="PoolwatchStaleAd", cause="updates_denied", severity="warning"]
    equal: [pool]
  - source_matchers: [alertname="PoolwatchCrashLoop"]
    target_matchers:
      - alertname=~"Poolwatch(StaleAd|JobRestart|PlannedEvictionsPersist)"
      - cause=~"daemon_down|schedd_down|startd_shutdown"
      - severity="warning"
    equal: [pool]
  - source_matchers: [alertname="PoolwatchStaleAd"]
    target_matchers:
      - alertname=~"Poolwatch(UnmatchedJob|JobRestart)"
      - cause=~"slot_ad_stale|lease_expired|schedd_down"
      - severity="warning"
    equal: [pool]
  - source_matchers: [alertname="PoolwatchBlackHole"]
    target_matchers:
      - alertname=~"Poolwatch(JobRestart|ShadowExceptionLoop)"
      - cause=~"starter_died|starter_error"
      - severity="warning"
    equal: [pool]
  - source_matchers: [alertname="PoolwatchHoldSurge"]
    target_matchers: [alertname="PoolwatchHoldLoop", severity="warning"]
    equal: [pool, cause]

  - source_matchers: [alertname=~"Poolwatch(NoWorker|PartitionsUnowned|NoLogs)"]
    target_matchers: [alertname=~"Poolwatch(ShipperSilent|Lagging)"]
    equal: [pool]
