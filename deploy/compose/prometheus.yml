global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules/*.rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: poolwatch
    static_configs:
      - targets: ["worker:9680"]
