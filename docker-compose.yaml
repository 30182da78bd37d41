# Airflow with this provider on Celery, an S3 emulator and a mail catcher. See docs/operations.md.

x-patient: &patient
  interval: 15s
  timeout: 30s
  retries: 8
  start_period: 60s

x-airflow: &airflow
  build:
    context: .
    dockerfile: docker/Dockerfile
  restart: unless-stopped
  environment:
    AIRFLOW_CONFIG: /secrets/airflow.cfg
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /opt/airflow/logs/passwords.json
    AIRFLOW__API__BASE_URL: http://127.0.0.1:8080/
    AIRFLOW__HEALTHCHECK__WIZARD_ROOTS: s3://landing
    AIRFLOW__HEALTHCHECK__WIZARD_CONNECTIONS: aws_default
    AIRFLOW__HEALTHCHECK__WIZARD_CHANNELS: email
    # The emulator takes any key, and the mail catcher needs no login.
    AIRFLOW_CONN_AWS_DEFAULT: >-
      {"conn_type": "aws", "login": "unused", "password": "unused",
       "extra": {"endpoint_url": "http://s3:5000", "region_name": "us-east-1"}}
    AIRFLOW_CONN_EMAIL: >-
      {"conn_type": "smtp", "host": "mail", "port": 1025, "extra": {"from_email": "airflow@example.org",
       "to": "dataops@example.org", "disable_ssl": true, "disable_tls": true}}
    AWS_EC2_METADATA_DISABLED: "true"
  volumes:
    - secrets:/secrets:ro
    - logs:/opt/airflow/logs
    - ./example_dags/published_feeds.py:/opt/airflow/dags/published_feeds.py:ro
    - ./dags:/opt/airflow/dags/yours:ro
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  secrets:
    image: python:3.12-slim
    command: [python, /make_secrets.py, /secrets]
    volumes:
      - secrets:/secrets
      - ./docker/make_secrets.py:/make_secrets.py:ro

  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD_FILE: /secrets/postgres_password
    volumes:
      - secrets:/secrets:ro
      - database:/var/lib/postgresql/data
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *patient
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, airflow]

  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, /secrets/redis.conf]
    volumes:
      - secrets:/secrets:ro
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *patient
      test: [CMD-SHELL, 'REDISCLI_AUTH=$$(cut -d " " -f 2 /secrets/redis.conf) redis-cli ping | grep PONG']

  s3:
    image: motoserver/moto:5.2.7
    restart: unless-stopped
    ports: ["127.0.0.1:5000:5000"]
    healthcheck:
      <<: *patient
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:5000/moto-api/')"]

  mail:
    image: axllent/mailpit:v1.21
    restart: unless-stopped
    ports: ["127.0.0.1:8025:8025"]
    healthcheck:
      <<: *patient
      test: [CMD, /mailpit, readyz]

  migrate:
    <<: *airflow
    restart: "no"
    command: [db, migrate]
    depends_on:
      postgres: {condition: service_healthy}

  api-server:
    <<: *airflow
    command: [api-server]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *patient
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/api/v2/version"]

  scheduler:
    <<: *airflow
    command: [scheduler]
    healthcheck:
      <<: *patient
      test: [CMD, airflow, jobs, check, --local, --job-type, SchedulerJob]

  dag-processor:
    <<: *airflow
    command: [dag-processor]
    healthcheck:
      <<: *patient
      test: [CMD, airflow, jobs, check, --local, --job-type, DagProcessorJob]

  triggerer:
    <<: *airflow
    command: [triggerer]
    healthcheck:
      <<: *patient
      test: [CMD, airflow, jobs, check, --local, --job-type, TriggererJob]

  worker:
    <<: *airflow
    command: [celery, worker]
    deploy:
      replicas: 2
    healthcheck:
      <<: *patient
      test:
        - CMD-SHELL
        - celery --app airflow.providers.celery.executors.celery_executor.app inspect ping --destination "celery@$$HOSTNAME"

volumes:
  secrets:
  database:
  logs:
