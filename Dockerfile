FROM rust:1-slim-bookworm AS build
WORKDIR /build
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
# The roots that a rediss:// server is checked against.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /build/target/release/uvcount /usr/local/bin/
USER 65534:65534
# The image has no Redis of its own: set UVCOUNT_REDIS_URL and UVCOUNT_SECRET.
ENV UVCOUNT_LISTEN=0.0.0.0:8080
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["uvcount", "health"]
ENTRYPOINT ["uvcount"]
CMD ["serve"]
