{{/* What worker, shipper and relay pods share. "component" is the key of the pod's own values. */}}

{{- define "poolwatch.podMetadata" -}}
{{- $own := get .root.Values .component -}}
labels:
  {{- include "poolwatch.labels" .root | nindent 2 }}
  app.kubernetes.io/component: {{ .component }}
  {{- with $own.podLabels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
annotations:
  # Settings and plugins are read once, so a change must replace the pods.
  checksum/config: {{ list .root.Values.settings .root.Values.plugins | toJson | sha256sum | quote }}
  {{- with $own.podAnnotations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "poolwatch.podSettings" -}}
{{- $own := get .root.Values .component -}}
{{- $context := deepCopy .root.Values.podSecurityContext -}}
{{- $context = merge $context (.securityDefaults | default dict) -}}
serviceAccountName: {{ include "poolwatch.name" .root }}
automountServiceAccountToken: false
# Service links would add POOLWATCH_* variables that are not settings.
enableServiceLinks: false
securityContext:
  {{- toYaml $context | nindent 2 }}
{{- with .root.Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
{{- with get $own $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "poolwatch.args" -}}
- --config=/etc/poolwatch/poolwatch.toml
- --pool={{ .Values.pool }}
- {{ printf "--brokers=%s" (required "kafka.brokers is required: give HOST:PORT of your Kafka" .Values.kafka.brokers) | quote }}
- --state-dir=/var/lib/poolwatch
{{- end }}

{{- define "poolwatch.mounts" -}}
- {name: config, mountPath: /etc/poolwatch, readOnly: true}
{{- if include "poolwatch.kafkaSecrets" . }}
- {name: kafka, mountPath: /run/secrets/kafka, readOnly: true}
{{- end }}
- {name: state, mountPath: /var/lib/poolwatch}
- {name: tmp, mountPath: /tmp}
{{- end }}

{{- define "poolwatch.volumes" -}}
- name: config
  configMap:
    name: {{ include "poolwatch.name" . }}
    items:
      - {key: poolwatch.toml, path: poolwatch.toml}
      {{- range $file, $_ := .Values.plugins }}
      - {key: {{ $file }}, path: plugins/{{ $file }}}
      {{- end }}
{{- with include "poolwatch.kafkaSecrets" . }}
- name: kafka
  projected:
    sources:
      {{- . | trim | nindent 6 }}
{{- end }}
- name: tmp
  emptyDir: {}
{{- end }}
