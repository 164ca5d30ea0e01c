{{- $settings := deepCopy .Values.settings }}
{{- if .Values.plugins }}
{{- $_ := set $settings "plugin_dirs" (list "plugins") }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "poolwatch.name" . }}
  labels:
    {{- include "poolwatch.labels" . | nindent 4 }}
data:
  {{- merge (dict "poolwatch.toml" (toToml $settings)) .Values.plugins | toYaml | nindent 2 }}
