# docs/operating.md has the steps. Threadlift's settings go in .env, beside POSTGRES_PASSWORD.
x-threadlift: &threadlift
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  env_file:
    - path: .env
      required: false
  environment:
    THREADLIFT_DATABASE_URL: postgresql://threadlift@postgres/threadlift
    # Apart from the URL, so that it may hold any character.
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
  volumes:
    - data:/data
    - kernels:/var/cache/threadlift
  depends_on:
    postgres:
      condition: service_healthy

services:
  api:
    <<: *threadlift
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *threadlift
    command: [worker]
    healthcheck:
      disable: true

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: threadlift
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, threadlift]
      interval: 3s
      retries: 20

volumes:
  data:
  kernels:
  postgres:
