{{- $worker := .Values.worker }}
{{- $pod := dict "root" . "component" "worker" }}
{{- $tokenSecret := include "poolwatch.tokenSecret" . }}
# A Deployment, because a worker's state is in Kafka's changelogs.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "poolwatch.name" . }}-worker
  labels:
    {{- include "poolwatch.labels" . | nindent 4 }}
    app.kubernetes.io/component: worker
spec:
  replicas: {{ $worker.replicas }}
  # Each pod that comes or goes moves partitions, so let one move settle before the next.
  minReadySeconds: 10
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "poolwatch.selector" . | nindent 6 }}
      app.kubernetes.io/component: worker
  template:
    metadata:
      {{- include "poolwatch.podMetadata" $pod | nindent 6 }}
    spec:
      {{- include "poolwatch.podSettings" $pod | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: worker
          {{- include "poolwatch.image" . | nindent 10 }}
          args:
            - worker
            {{- include "poolwatch.args" . | nindent 12 }}
            - "--listen={{ $worker.listenHost }}:{{ $worker.port }}"
            # Workers ask each other for findings, so each needs an address of its own.
            - "--advertise=$(POD_IP):{{ $worker.port }}"
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            {{- include "poolwatch.kafkaEnv" . | nindent 12 }}
            - name: POOLWATCH_API_PAGE_URL
              value: {{ .Values.api.pageUrl | default (printf "http://%s.%s.svc:%v" (include "poolwatch.name" .) .Release.Namespace .Values.service.port) | quote }}
            {{- if $tokenSecret }}
            - {name: POOLWATCH_API_TOKEN_FILE, value: /run/secrets/api/token}
            {{- else }}
            - {name: POOLWATCH_API_ALLOW_ANONYMOUS, value: "true"}
            {{- end }}
            {{- with $worker.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ $worker.port }}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          # Slow to give up: after a fail-stop a worker restarts itself, and is briefly deaf.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            {{- toYaml $worker.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            {{- include "poolwatch.mounts" . | nindent 12 }}
            {{- if $tokenSecret }}
            - {name: api, mountPath: /run/secrets/api, readOnly: true}
            {{- end }}
      volumes:
        {{- include "poolwatch.volumes" . | nindent 8 }}
        - name: state
          emptyDir: {}
        {{- if $tokenSecret }}
        - name: api
          projected:
            sources:
              - secret:
                  name: {{ quote $tokenSecret }}
                  items: [{key: {{ quote .Values.api.tokenKey }}, path: token}]
        {{- end }}
