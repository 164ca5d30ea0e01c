{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "poolwatch.name" . }}-worker
  labels:
    {{- include "poolwatch.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  # While Kafka is away no worker is ready, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "poolwatch.selector" . | nindent 6 }}
      app.kubernetes.io/component: worker
{{- end }}
