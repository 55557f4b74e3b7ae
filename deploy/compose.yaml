# Everything on one host. See docs/operating.md#deploying.
name: lastgood

x-environment: &environment
  LASTGOOD_REDIS_URL: redis://valkey:6379
  LASTGOOD_KAFKA_BROKERS: kafka:9092
  LASTGOOD_SEAL_KEY: ${LASTGOOD_SEAL_KEY:?make one with openssl rand -base64 32}

x-health: &health
  test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8701/readyz')"]
  interval: 10s
  timeout: 5s
  start_period: 60s

# No depends_on: each service waits for Valkey and Kafka, and the gateway starts without them.
x-service: &service
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment: *environment
  # LASTGOOD_SECRET_*, LASTGOOD_CLIENT_KEYS and OTEL_*. Every service may need a secret.
  env_file: [{path: lastgood.env, required: false}]
  healthcheck: *health
  networks: [default, state]
  extra_hosts: ["host.docker.internal:host-gateway"]
  restart: unless-stopped
  stop_grace_period: 20s
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  cpus: 1
  mem_limit: 384m

services:
  gateway:
    <<: *service
    command: [serve, gateway, --host, 0.0.0.0]
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["routing:/data"]
    stop_grace_period: 35s
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/_lastgood/readyz')"]

  shadow:
    <<: *service
    command: [serve, shadow, --host, 0.0.0.0, --port, "8701"]

  canary:
    <<: *service
    command: [serve, canary, --host, 0.0.0.0, --port, "8701"]

  rollback:
    <<: *service
    command: [serve, rollback, --host, 0.0.0.0, --port, "8701"]
    environment:
      <<: *environment
      LASTGOOD_URL: ${LASTGOOD_URL:-http://127.0.0.1:8700}  # For the links in alerts.

  console:
    <<: *service
    command: [serve, console, --host, 0.0.0.0]
    ports: ["127.0.0.1:8700:8700"]
    volumes: ["console:/data"]  # Datasets, gate runs and jobs.
    cpus: 2
    mem_limit: 2g  # It also runs up to three jobs.
    environment:
      <<: *environment
      LASTGOOD_TOKEN: ${LASTGOOD_TOKEN:?make one with openssl rand -hex 32}
      LASTGOOD_GATE_KEY: ${LASTGOOD_GATE_KEY:?make one with openssl rand -hex 32}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8700/readyz')"]

  valkey:
    image: valkey/valkey:9.1.0
    # A confirmed kill must survive a power cut, so the log is synced before each reply.
    command: [valkey-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes: ["valkey:/data"]
    networks: [state]
    restart: unless-stopped
    healthcheck:
      <<: *health
      test: [CMD, valkey-cli, -e, ping]

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # The default of 3 would keep consumer groups from forming on one broker.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      # The default would keep sealed bodies for up to 5 minutes past their retention.
      KAFKA_LOG_RETENTION_CHECK_INTERVAL_MS: 10000
    volumes: ["kafka:/var/lib/kafka/data"]
    networks: [state]
    restart: unless-stopped
    stop_grace_period: 30s
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/9092"]

networks:
  # Valkey and Kafka have no password, so releases that join `default` are kept off their network.
  state: {internal: true}

volumes:
  routing:
  console:
  valkey:
  kafka:
