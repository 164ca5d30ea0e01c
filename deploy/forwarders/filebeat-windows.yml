# For a Windows execute host. Written from Filebeat's manual, and not run.
filebeat.inputs:
  - type: filestream
    id: condor
    paths:
      - 'C:\condor\log\*Log'
      - 'C:\condor\log\StarterLog.*'
    prospector.scanner.exclude_files: ['ProcLog$', '\.old$']
    # A fingerprint would hold back a new log until it has 1,024 bytes.
    prospector.scanner.fingerprint.enabled: false
    file_identity.native: ~
    # HTCondor rotates a log by renaming it, so do not hold the old file for long.
    close.on_state_change.inactive: 1m

# host.name must be the name that the pool knows the host by.
features.fqdn.enabled: true

output.kafka:
  hosts: ["kafka.example.org:9092"]
  topic: condor-lines
  # One key for each host keeps its lines in one partition.
  key: "%{[host.name]}"
  required_acks: -1
  compression: gzip
