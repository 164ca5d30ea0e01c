apiVersion: 1
providers:
  - name: poolwatch
    folder: poolwatch
    type: file
    allowUiUpdates: false
    options:
      path: /var/lib/grafana/dashboards
