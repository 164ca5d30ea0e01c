{{/* Short enough for the suffixes that we and then Kubernetes add. */}}
{{- define "poolwatch.name" -}}
{{- $name := ternary .Release.Name (printf "%s-poolwatch" .Release.Name) (contains "poolwatch" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{/* Never change these: a workload's selector is immutable. */}}
{{- define "poolwatch.selector" -}}
app.kubernetes.io/name: poolwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "poolwatch.labels" -}}
{{ include "poolwatch.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "poolwatch.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}
