# Three nodes, etcd and MinIO, for clients on this machine: docker compose --file docker/compose.cluster.yaml up
# The nodes share one network namespace, so that localhost:16000 to 16002 mean the same to them and to their clients.
name: grampus-cluster

x-node: &node
  build: { context: .., dockerfile: docker/Dockerfile }
  # Callers are not authenticated, so the ports are published only on loopback.
  command: [--insecure]
  network_mode: service:network
  depends_on: [etcd, minio]
  # A node exits if it starts before MinIO does.
  restart: on-failure
  stop_grace_period: 3m

x-settings: &settings
  GRAMPUS_DATA: s3://grampus/cluster
  GRAMPUS_ETCD: etcd:2379
  GRAMPUS_MEMORY: 1GiB
  AWS_ENDPOINT_URL: http://minio:9000
  AWS_REGION: us-east-1
  AWS_ACCESS_KEY_ID: grampus
  AWS_SECRET_ACCESS_KEY: grampus-secret

services:
  network:
    image: registry.k8s.io/pause:3.10
    ports: ["127.0.0.1:2181-2183:2181-2183", "127.0.0.1:16000-16002:16000-16002", "127.0.0.1:16010-16012:16010-16012"]
  node-0:
    <<: *node
    environment: { <<: *settings, GRAMPUS_ZOOKEEPER_PORT: 2181, GRAMPUS_RPC_PORT: 16000, GRAMPUS_HTTP_PORT: 16010 }
  node-1:
    <<: *node
    environment: { <<: *settings, GRAMPUS_ZOOKEEPER_PORT: 2182, GRAMPUS_RPC_PORT: 16001, GRAMPUS_HTTP_PORT: 16011 }
  node-2:
    <<: *node
    environment: { <<: *settings, GRAMPUS_ZOOKEEPER_PORT: 2183, GRAMPUS_RPC_PORT: 16002, GRAMPUS_HTTP_PORT: 16012 }
  etcd:
    image: registry.k8s.io/etcd:3.5.21-0
    command: [etcd, --listen-client-urls, "http://0.0.0.0:2379", --advertise-client-urls, "http://etcd:2379"]
  minio:
    image: minio/minio:RELEASE.2025-01-20T14-49-07Z
    # MinIO takes each folder on its drive for a bucket.
    entrypoint: [sh, -c, "mkdir -p /data/grampus && exec minio server /data"]
    environment: { MINIO_ROOT_USER: grampus, MINIO_ROOT_PASSWORD: grampus-secret }
    volumes: ["bucket:/data"]
volumes:
  bucket:
