{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "poolwatch.name" . }}
  labels:
    {{- merge (include "poolwatch.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  # The job is then "poolwatch", whatever the release is called.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "poolwatch.selector" . | nindent 6 }}
      app.kubernetes.io/component: worker
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      {{- if include "poolwatch.tokenSecret" . }}
      authorization:
        credentials:
          name: {{ include "poolwatch.tokenSecret" . | quote }}
          key: {{ quote .Values.api.tokenKey }}
      {{- end }}
{{- end }}
