# Sends HTCondor's logs to Kafka, for `poolwatch relay`. Written from Vector's manual, and not run.
sources:
  condor:
    type: file
    include:
      - /var/log/condor/*Log
      - /var/log/condor/StarterLog.*
    exclude:
      - /var/log/condor/MatchLog
      - /var/log/condor/ProcLog
      - /var/log/condor/*AuditLog
      - /var/log/condor/*.old
    offset_key: offset
    # Daemons that start in the same second write the same first line.
    fingerprint:
      strategy: device_and_inode

sinks:
  poolwatch:
    type: kafka
    inputs: [condor]
    bootstrap_servers: kafka.example.org:9092
    topic: condor-lines
    # One key for each host keeps its lines in one partition. `hostname` must give its full name.
    key_field: host
    encoding:
      codec: json
    compression: zstd
    librdkafka_options:
      enable.idempotence: "true"
