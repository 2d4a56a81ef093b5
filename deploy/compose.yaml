# Two nodes on PostgreSQL. Use letters and digits in DB_PASSWORD, since it goes into a URL:
#   DB_PASSWORD=... FAHAO_ADMIN_TOKEN=... docker compose -f deploy/compose.yaml up
name: fahao

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  stop_grace_period: 20s
  environment:
    FAHAO_STORE: postgres://fahao:${DB_PASSWORD:?}@db/fahao
    FAHAO_REQUIRE_SHARED_STORE: "true"
    # Every caller needs a token. To let anyone who can reach the ports draw from open sequences,
    # put FAHAO_ALLOW_ANONYMOUS in its place.
    FAHAO_REQUIRE_TOKEN: "true"
    FAHAO_ADMIN_TOKEN: ${FAHAO_ADMIN_TOKEN:?}
  depends_on:
    db:
      condition: service_healthy

services:
  db:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: fahao
      POSTGRES_PASSWORD: ${DB_PASSWORD:?}
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, fahao]
      interval: 2s
      retries: 30
    volumes: ["db:/var/lib/postgresql/data"]

  # A state file is bound to its host name, so each node has a fixed one.
  ids-1:
    <<: *node
    hostname: ids-1
    ports: ["127.0.0.1:8081:8080"]
    volumes: ["ids-1:/var/lib/fahao"]
  ids-2:
    <<: *node
    hostname: ids-2
    ports: ["127.0.0.1:8082:8080"]
    volumes: ["ids-2:/var/lib/fahao"]

volumes:
  db:
  ids-1:
  ids-2:
