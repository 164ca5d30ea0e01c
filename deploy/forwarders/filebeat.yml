# Sends HTCondor's logs to Kafka, for `poolwatch relay`. Written from Filebeat's manual, and not run.
filebeat.inputs:
  - type: filestream
    id: condor
    paths:
      - /var/log/condor/*Log
      - /var/log/condor/StarterLog.*
    prospector.scanner.exclude_files: ['(Match|Proc|Audit)Log$', '\.old$']
    # A fingerprint would hold back a new log until it has 1,024 bytes.
    prospector.scanner.fingerprint.enabled: false
    file_identity.native: ~

# host.name must be the name that the pool knows the host by.
features.fqdn.enabled: true

output.kafka:
  hosts: ["kafka.example.org:9092"]
  topic: condor-lines
  # One key for each host keeps its lines in one partition.
  key: "%{[host.name]}"
  required_acks: -1
  compression: gzip
