{{- $name := include "poolwatch.tokenSecret" . }}
{{- if and $name (not .Values.api.tokenSecret) }}
{{- /* An upgrade keeps the token. `helm template` sees no cluster, and makes a new one. */}}
{{- $kept := lookup "v1" "Secret" .Release.Namespace $name | dig "data" .Values.api.tokenKey "" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels:
    {{- include "poolwatch.labels" . | nindent 4 }}
data:
  {{ quote .Values.api.tokenKey }}: {{ $kept | default (randAlphaNum 40 | b64enc) | quote }}
{{- end }}
