# Temporal on PostgreSQL, its UI, and redline's control worker. See docs/deploy.md.
# Nothing here checks who calls, so every port is on loopback.
name: redline

x-password: &password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD, for example in deploy/.env}

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, as the server that the first start runs for its set-up listens on a socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 3s
      retries: 40

  schema:
    image: temporalio/admin-tools:1.31.0
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PASSWORD: *password
    volumes:
      - ./temporal:/setup:ro
    entrypoint: [sh, /setup/schema.sh]

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      # Fixed for the life of the database.
      NUM_HISTORY_SHARDS: 512
      DYNAMIC_CONFIG_FILE_PATH: /setup/dynamic-config.yaml
    volumes:
      - ./temporal:/setup:ro
    ports:
      - 127.0.0.1:7233:7233

  namespace:
    image: temporalio/admin-tools:1.31.0
    depends_on: [temporal]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    volumes:
      - ./temporal:/setup:ro
    entrypoint: [sh, /setup/namespace.sh]

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      namespace: { condition: service_completed_successfully }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:8233:8080

  control:
    image: redline
    pull_policy: build
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: control
    init: true
    restart: unless-stopped
    depends_on:
      namespace: { condition: service_completed_successfully }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    command: [worker, --role, control, --store, /var/lib/redline, --metrics, '0.0.0.0:9464']
    volumes:
      - store:/var/lib/redline
    ports:
      - 127.0.0.1:9464:9464

volumes:
  postgres:
  store:
