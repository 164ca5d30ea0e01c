{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
{{- $board := base $path | trimSuffix ".json" | trimPrefix "poolwatch-" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "poolwatch.name" $ }}-dashboard-{{ $board | replace "_" "-" }}
  labels:
    {{- include "poolwatch.labels" $ | nindent 4 }}
    {{ $.Values.dashboards.label }}: {{ quote $.Values.dashboards.labelValue }}
  {{- with $.Values.dashboards.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  # The sidecar puts everyone's dashboards in one folder, so the file's name must be our own.
  poolwatch-{{ $board }}.json: |
    {{- $.Files.Get $path | nindent 4 }}
{{- end }}
{{- end }}
