# One relay on PostgreSQL. docs/guides/deploying.md says what goes in .env.
name: relay

services:
  relay:
    build: ../..
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      postgres: {condition: service_healthy}
    env_file: .env # with the variables that the rules name
    environment:
      RELAY_DB: postgres://relay@postgres/relay?sslmode=disable
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      RELAY_ADMIN_TOKEN: ${RELAY_ADMIN_TOKEN:?set it in .env}
    ports:
      - 8080:8080
      - 127.0.0.1:8081:8081
    volumes:
      # A directory, since a mounted file would miss an editor's save.
      - ./rules:/etc/relay:ro
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  postgres:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: relay
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: the server that first sets up the database listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=relay]
      interval: 2s
      retries: 30

volumes:
  postgres:
