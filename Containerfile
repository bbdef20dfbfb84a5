# An image with one static binary, which runs as an ordinary user. docs/containers.md says how to use it.
#
#   podman build -t apus .
#   docker build -t apus -f Containerfile .

# Any Debian with Rust 1.95 or later, a C compiler and ca-certificates.
ARG BUILDER=docker.io/library/rust:1.95-bookworm

FROM $BUILDER AS build
# Set it to target/tarball/apus to take the binary that tools/tarball has left there, and compile nothing.
ARG BINARY=
WORKDIR /source
COPY . .
RUN if [ -z "$BINARY" ]; then \
        cargo rustc --locked --release --package apus --bin apus -- -C target-feature=+crt-static -C strip=symbols; \
    fi \
    && install -D "${BINARY:-target/release/apus}" /image/usr/bin/apus \
    && rm -rf target \
    && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
    && echo 'apus:x:10001:10001::/data:/sbin/nologin' > /image/etc/passwd \
    && echo 'apus:x:10001:' > /image/etc/group \
    && chmod -R u=rwX,go=rX /image \
    && install -d -m 1777 /image/tmp \
    && install -d -m 700 /volume/data

FROM scratch
LABEL org.opencontainers.image.title=Apus \
    org.opencontainers.image.description="An object store with the APIs of S3 and OpenStack Swift" \
    org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /image /
COPY --from=build --chown=10001:10001 /volume /
USER 10001:10001
ENV PATH=/usr/bin APUS_LISTEN=0.0.0.0:8080 APUS_DATA=/data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=20s --start-period=2m CMD ["apus", "health"]
ENTRYPOINT ["apus"]
CMD ["serve"]
