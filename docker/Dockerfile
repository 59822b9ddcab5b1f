# From the repository's root:
#   docker build --file docker/Dockerfile --tag grampus .
#   docker run --volume grampus:/data -p 127.0.0.1:2181:2181 -p 127.0.0.1:16000:16000 grampus
# Clients dial the address that the server advertises. For clients on other machines or in other containers, add
# `--advertise HOST` after the image's name. Grampus does not authenticate, so publish its ports with care.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release

FROM debian:bookworm-slim
# The certificates are for S3 over HTTPS.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 grampus \
    && install --directory --owner grampus --group grampus /data /cache
COPY --from=build /source/target/release/grampus /usr/local/bin/
USER 10001
ENV GRAMPUS_DATA=/data GRAMPUS_CACHE_DIR=/cache GRAMPUS_BIND=0.0.0.0 GRAMPUS_ADVERTISE=localhost
VOLUME /data /cache
EXPOSE 2181 16000 16010
ENTRYPOINT ["grampus", "serve"]
