{{- if .Values.relay.topic }}
{{- if not .Values.settings.timezone }}
{{- fail "the relay needs settings.timezone, such as [America/Chicago]: HTCondor logs local time, and a container knows only UTC" }}
{{- end }}
{{- $pod := dict "root" . "component" "relay" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "poolwatch.name" . }}-relay
  labels:
    {{- include "poolwatch.labels" . | nindent 4 }}
    app.kubernetes.io/component: relay
spec:
  replicas: {{ .Values.relay.replicas }}
  selector:
    matchLabels:
      {{- include "poolwatch.selector" . | nindent 6 }}
      app.kubernetes.io/component: relay
  template:
    metadata:
      {{- include "poolwatch.podMetadata" $pod | nindent 6 }}
    spec:
      {{- include "poolwatch.podSettings" $pod | nindent 6 }}
      # No probes: a relay serves nothing, and its health reaches the workers by heartbeat.
      containers:
        - name: relay
          {{- include "poolwatch.image" . | nindent 10 }}
          args:
            - relay
            {{- include "poolwatch.args" . | nindent 12 }}
            - {{ printf "--topic=%s" .Values.relay.topic | quote }}
          env:
            {{- include "poolwatch.kafkaEnv" . | nindent 12 }}
            {{- with .Values.relay.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          resources:
            {{- toYaml .Values.relay.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            {{- include "poolwatch.mounts" . | nindent 12 }}
      volumes:
        {{- include "poolwatch.volumes" . | nindent 8 }}
        # Its checkpoints are in Kafka.
        - {name: state, emptyDir: {}}
{{- end }}
