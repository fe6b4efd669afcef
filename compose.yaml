# This file has never been run. docs/fleet.md has the tiptoe.yaml and the variables that it needs.
x-tiptoe: &tiptoe
  build: .
  restart: unless-stopped
  # Longer than server.shutdown_grace.
  stop_grace_period: 30s
  depends_on:
    store: { condition: service_healthy }
  volumes:
    - ${TIPTOE_PROJECT:?Name the folder of tiptoe.yaml}:/project:ro
  environment:
    STORE_URL: postgres://tiptoe:${STORE_PASSWORD:?Choose a password of letters and digits}@store/tiptoe
    API_TOKEN: ${API_TOKEN:?Choose a token}

services:
  store:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: tiptoe
      POSTGRES_PASSWORD: ${STORE_PASSWORD}
    volumes:
      - store:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tiptoe]
      interval: 2s
      retries: 30

  feed:
    <<: *tiptoe
    command: [serve, --role, feed, --listen, "0.0.0.0:7878"]
    ports:
      - 127.0.0.1:7878:7878

  worker:
    <<: *tiptoe
    command: [serve, --role, worker, --listen, "0.0.0.0:7878"]
    # The sources' credentials.
    env_file: ${TIPTOE_PROJECT}/worker.env
    deploy:
      replicas: 2

volumes:
  store:
