# From the repository's root:
#   docker build --file docker/Dockerfile --tag grampus .
#   docker run --volume grampus:/data -p 127.0.0.1:2181:2181 -p 127.0.0.1:16000:16000 -p 127.0.0.1:16010:16010 \
#     grampus --insecure
# docs/containers.md has the rest. With --insecure, whoever reaches a port can do anything.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN install -s "$(scripts/release)" /grampus && mkdir /empty

FROM scratch
COPY --from=build /grampus /
# For S3 and etcd over TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=10001:10001 /empty /data
COPY --from=build --chown=10001:10001 /empty /cache
USER 10001:10001
ENV GRAMPUS_DATA=/data GRAMPUS_CACHE_DIR=/cache GRAMPUS_BIND=0.0.0.0 GRAMPUS_ADVERTISE=localhost
VOLUME /data /cache
EXPOSE 2181 16000 16010
HEALTHCHECK --interval=5s --start-period=60s CMD ["/grampus", "health"]
ENTRYPOINT ["/grampus", "serve"]
