apiVersion: v1
kind: Service
metadata:
  name: {{ include "poolwatch.name" . }}
  labels:
    {{- include "poolwatch.labels" . | nindent 4 }}
    app.kubernetes.io/component: worker
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "poolwatch.selector" . | nindent 4 }}
    app.kubernetes.io/component: worker
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
