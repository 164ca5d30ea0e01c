# The whole stack on one host, following that host's HTCondor logs:
#   CONDOR_HOSTNAME=$(hostname -f) CONDOR_TIMEZONE=America/Chicago docker compose up --build
# Nothing here asks for a password, so every port is published on loopback only.
name: poolwatch

x-poolwatch: &poolwatch
  build: ../..
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    kafka: {condition: service_healthy}

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:9092", --list]
      interval: 30s
      timeout: 20s
      start_period: 60s

  worker:
    <<: *poolwatch
    command:
      - worker
      - --config=/etc/poolwatch/poolwatch.toml
      - --brokers=kafka:9092
      - --state-dir=/tmp/state
      - --listen=0.0.0.0:9680
      - --advertise=worker:9680
      # Only this host and the other services can reach the port.
      - --allow-anonymous
    environment:
      POOLWATCH_API_PAGE_URL: http://127.0.0.1:9680
      # With a list, names other than these and the advertised one are refused.
      POOLWATCH_API_ALLOWED_HOSTS: localhost
    ports: ["127.0.0.1:9680:9680"]
    volumes:
      - ./poolwatch.toml:/etc/poolwatch/poolwatch.toml:ro
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9680/readyz')"]
      interval: 10s
      timeout: 10s
      start_period: 120s

  shipper:
    <<: *poolwatch
    command:
      - ship
      - --config=/etc/poolwatch/poolwatch.toml
      - --brokers=kafka:9092
      - --state-dir=/var/lib/poolwatch
      # A container knows neither the name nor the zone of its host.
      - --host=${CONDOR_HOSTNAME:?give the name of the host that writes the logs}
      - --timezone=${CONDOR_TIMEZONE:?give the zone of the logs, such as America/Chicago}
      - /logs
    volumes:
      - ./poolwatch.toml:/etc/poolwatch/poolwatch.toml:ro
      - positions:/var/lib/poolwatch
      - type: bind
        source: ${CONDOR_LOGS:-/var/log/condor}
        target: /logs
        read_only: true
    depends_on:
      # The worker makes the topics.
      worker: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus:/etc/prometheus/rules:ro
      - prometheus:/prometheus

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ../prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager

  grafana:
    image: grafana/grafana:12.3.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
    volumes:
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/var/lib/grafana/dashboards:ro

volumes:
  kafka:
  positions:
  prometheus:
  alertmanager:
