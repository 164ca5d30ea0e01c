{{/* The Secret that holds the API's token, or nothing if there is to be no token. */}}
{{- define "poolwatch.tokenSecret" -}}
{{- if .Values.api.tokenSecret -}}
{{- .Values.api.tokenSecret -}}
{{- else if not .Values.api.allowAnonymous -}}
{{- include "poolwatch.name" . }}-generated-token
{{- end -}}
{{- end }}
