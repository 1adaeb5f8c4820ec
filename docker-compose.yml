# echo "UVCOUNT_SECRET=$(openssl rand -hex 32)" > .env    Once. Keep it as long as the data.
# docker compose up -d
# docker compose exec uvcount uvcount token
services:
  uvcount:
    build: .
    ports:
      - "8080:8080"
    environment:
      UVCOUNT_REDIS_URL: redis://redis:6379
      UVCOUNT_SECRET: ${UVCOUNT_SECRET:?put it in .env, as the first line of docker-compose.yml shows}
      UVCOUNT_TIMEZONE: ${UVCOUNT_TIMEZONE:-UTC}
    networks: [default, storage]
    depends_on:
      redis:
        condition: service_healthy
    read_only: true
    # Where import sorts, and restore keeps what it is piped.
    volumes:
      - /tmp
    cap_drop: [ALL]
    # Time to store the queue.
    stop_grace_period: 30s
    restart: unless-stopped

  redis:
    image: redis:8-alpine
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --save, "", --maxmemory-policy, noeviction]
    volumes:
      - redis:/data
    networks: [storage]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 10m
    restart: unless-stopped

networks:
  storage:
    internal: true

volumes:
  redis:
