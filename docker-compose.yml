# The live service on one machine. See docs/docker.md.
name: coldcast

x-environment: &environment
  COLDCAST_KAFKA: kafka:19092
  COLDCAST_REDIS: redis://redis:6379
  # Every interface of the container; `ports` decides what the host offers.
  COLDCAST_HTTP: 0.0.0.0:8066
  # With no value here, these come from the shell or from .env.
  COLDCAST_TIME_ZONE:
  COLDCAST_COUNTRY:

x-coldcast: &coldcast
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - {path: .env, required: false}
  environment: *environment

x-lasting: &lasting
  restart: unless-stopped
  stop_grace_period: 45s
  logging: {driver: local}  # rotates, which Docker's default does not

x-probe: &probe
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 2m

x-servers: &servers
  kafka: {condition: service_healthy}
  redis: {condition: service_healthy}

services:
  kafka:
    <<: *lasting
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # An early client would otherwise create a topic without the compaction or retention that the worker gives it.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *probe
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 30s  # each check starts a JVM

  redis:
    <<: *lasting
    image: redis:8
    user: redis
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    healthcheck:
      <<: *probe
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  worker:
    <<: [*coldcast, *lasting]
    command: [worker]
    depends_on: *servers
    # Docker picks the host's port, so that any number of workers can run.
    ports: ["127.0.0.1::8066"]
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8066/ready')"]

  tuner: &tuner
    <<: [*coldcast, *lasting]
    command: [tuner]
    depends_on: *servers
    healthcheck:
      <<: *probe
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8066/health')"]

  # A profile can add a service but not take one away, so start this with `--profile gpu up --scale tuner=0`.
  tuner-gpu:
    <<: *tuner
    profiles: [gpu]
    command: [tuner, --device, cuda]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

  # Publishes simulated data once. So that it never mixes with real data, it runs only in a project of its own.
  demo:
    <<: *coldcast
    profiles: [demo]
    depends_on:
      worker: {condition: service_healthy}
    entrypoint: [sh, -ec]
    command:
      - |
        if [ "${COMPOSE_PROJECT_NAME}" != coldcast-demo ]; then
          echo "Simulated data stays out of real deployments: run the demo with -p coldcast-demo." >&2
          exit 1
        fi
        coldcast simulate --out simulated
        cd simulated
        exec coldcast publish orders.csv --balances balances.csv --receipts receipts.csv \
          --promotions promotions.csv --warehouses warehouses.csv --products products.csv \
          --suppliers suppliers.csv --purchases purchases.csv

volumes:
  kafka:
  redis:
