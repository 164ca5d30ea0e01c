{{- if .Values.prometheusRule.enabled }}
{{- $groups := list }}
{{- range $path, $_ := .Files.Glob "files/rules/*.rules.yml" }}
{{- $groups = concat $groups ($.Files.Get $path | fromYaml).groups }}
{{- end }}
{{- with .Values.prometheusRule.pluginAlerts }}
{{- $groups = concat $groups (required "prometheusRule.pluginAlerts must hold what `poolwatch plugin alerts` prints" (fromYaml .).groups) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "poolwatch.name" . }}
  labels:
    {{- merge (include "poolwatch.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
