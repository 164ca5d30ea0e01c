{{- if .Values.shipper.enabled }}
{{- $shipper := .Values.shipper }}
{{- $onNodes := not (empty $shipper.hostPath) }}
{{- if eq $onNodes (not (empty $shipper.existingClaim)) }}
{{- fail "the shipper needs exactly one of shipper.existingClaim and shipper.hostPath" }}
{{- end }}
{{- if not .Values.settings.timezone }}
{{- fail "the shipper needs settings.timezone, such as [America/Chicago]: HTCondor logs local time, and a container knows only UTC" }}
{{- end }}
{{- $name := printf "%s-shipper" (include "poolwatch.name" .) }}
{{- $pod := dict "root" . "component" "shipper" }}
{{- $context := .Values.podSecurityContext }}
{{- /* fsGroup makes the state claim writable. The logs are read-only, and so keep their group. */}}
{{- if and (not $onNodes) $context.runAsGroup }}
{{- $_ := set $pod "securityDefaults" (dict "fsGroup" $context.runAsGroup) }}
{{- end }}
# Either kind stops the old pod before it starts the new, so positions never have two writers.
apiVersion: apps/v1
kind: {{ ternary "DaemonSet" "StatefulSet" $onNodes }}
metadata:
  name: {{ $name }}
  labels:
    {{- include "poolwatch.labels" . | nindent 4 }}
    app.kubernetes.io/component: shipper
spec:
  {{- if not $onNodes }}
  replicas: 1
  serviceName: {{ $name }}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $shipper.stateStorageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $shipper.stateSize }}}
  {{- end }}
  selector:
    matchLabels:
      {{- include "poolwatch.selector" . | nindent 6 }}
      app.kubernetes.io/component: shipper
  template:
    metadata:
      {{- include "poolwatch.podMetadata" $pod | nindent 6 }}
    spec:
      {{- include "poolwatch.podSettings" $pod | nindent 6 }}
      {{- if and $onNodes $context.runAsUser }}
      # The kubelet makes the state folder as root, and fsGroup does not apply to a hostPath.
      initContainers:
        - name: own-state
          {{- include "poolwatch.image" . | nindent 10 }}
          command: [chown, {{ int64 $context.runAsUser | quote }}, /var/lib/poolwatch]
          resources:
            {{- toYaml $shipper.resources | nindent 12 }}
          securityContext:
            runAsNonRoot: false
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/poolwatch}
      {{- end }}
      # No probes: a shipper serves nothing, and its health reaches the workers by heartbeat.
      containers:
        - name: shipper
          {{- include "poolwatch.image" . | nindent 10 }}
          args:
            - ship
            {{- include "poolwatch.args" . | nindent 12 }}
            {{- with $shipper.host | default (ternary "$(NODE_NAME)" "" $onNodes) }}
            - {{ printf "--host=%s" . | quote }}
            {{- end }}
            {{- range $shipper.paths | default (list ".") }}
            - {{ printf "/logs/%s" . | clean | quote }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            {{- include "poolwatch.kafkaEnv" . | nindent 12 }}
            {{- with $shipper.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          resources:
            {{- toYaml $shipper.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            {{- include "poolwatch.mounts" . | nindent 12 }}
            - {name: logs, mountPath: /logs, readOnly: true}
      volumes:
        {{- include "poolwatch.volumes" . | nindent 8 }}
        {{- if $onNodes }}
        - name: logs
          hostPath: {path: {{ quote $shipper.hostPath }}, type: Directory}
        - name: state
          hostPath:
            path: {{ printf "%s/%s/%s" $shipper.stateHostPath .Release.Namespace $name | clean | quote }}
            type: DirectoryOrCreate
        {{- else }}
        - name: logs
          persistentVolumeClaim: {claimName: {{ quote $shipper.existingClaim }}, readOnly: true}
        {{- end }}
{{- end }}
