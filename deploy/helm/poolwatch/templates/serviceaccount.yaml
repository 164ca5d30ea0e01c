apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "poolwatch.name" . }}
  labels:
    {{- include "poolwatch.labels" . | nindent 4 }}
automountServiceAccountToken: false
