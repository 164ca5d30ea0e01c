{{/* How a pod reaches Kafka. Secrets arrive as files, and so stay out of its environment. */}}

{{- define "poolwatch.kafkaEnv" -}}
{{- with .Values.kafka -}}
{{- $sasl := hasPrefix "SASL" .securityProtocol -}}
{{- if and (or .caSecret .clientSecret) (not (hasSuffix "SSL" .securityProtocol)) -}}
{{- fail "kafka.caSecret and kafka.clientSecret need kafka.securityProtocol SSL or SASL_SSL" -}}
{{- end -}}
{{- if and (or .username .passwordSecret) (not $sasl) -}}
{{- fail "kafka.username and kafka.passwordSecret need kafka.securityProtocol SASL_SSL or SASL_PLAINTEXT" -}}
{{- end -}}
{{- if and $sasl (not (and .username .passwordSecret)) -}}
{{- fail "SASL needs kafka.username and kafka.passwordSecret" -}}
{{- end -}}
- {name: POOLWATCH_KAFKA_SECURITY_PROTOCOL, value: {{ .securityProtocol }}}
{{- if .caSecret }}
- {name: POOLWATCH_KAFKA_CA_FILE, value: /run/secrets/kafka/ca.crt}
{{- end }}
{{- if .clientSecret }}
- {name: POOLWATCH_KAFKA_CERT_FILE, value: /run/secrets/kafka/tls.crt}
- {name: POOLWATCH_KAFKA_KEY_FILE, value: /run/secrets/kafka/tls.key}
{{- end }}
{{- if $sasl }}
- {name: POOLWATCH_KAFKA_SASL_MECHANISM, value: {{ .saslMechanism }}}
- {name: POOLWATCH_KAFKA_USERNAME, value: {{ quote .username }}}
- {name: POOLWATCH_KAFKA_PASSWORD_FILE, value: /run/secrets/kafka/password}
{{- end }}
{{- end -}}
{{- end }}

{{- define "poolwatch.kafkaSecrets" -}}
{{- with .Values.kafka -}}
{{- if .caSecret }}
- secret:
    name: {{ quote .caSecret }}
    items: [{key: {{ quote .caKey }}, path: ca.crt}]
{{- end }}
{{- if .clientSecret }}
- secret:
    name: {{ quote .clientSecret }}
    items:
      - {key: {{ quote .clientCertKey }}, path: tls.crt}
      - {key: {{ quote .clientKeyKey }}, path: tls.key}
{{- end }}
{{- if .passwordSecret }}
- secret:
    name: {{ quote .passwordSecret }}
    items: [{key: {{ quote .passwordKey }}, path: password}]
{{- end }}
{{- end -}}
{{- end }}
