# One server, for clients on this machine: docker compose --file docker/compose.yaml up
# For clients in other containers of this file, set GRAMPUS_ADVERTISE to grampus, and use that as their quorum.
name: grampus
services:
  grampus:
    build: { context: .., dockerfile: docker/Dockerfile }
    # Callers are not authenticated, so the ports are published only on loopback.
    command: [--insecure]
    ports: ["127.0.0.1:2181:2181", "127.0.0.1:16000:16000", "127.0.0.1:16010:16010"]
    volumes: ["data:/data"]
    stop_grace_period: 2m
volumes:
  data:
