# From the repository's root:  docker build -f deploy/Dockerfile -t fahao .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
COPY crates crates
RUN cargo build --release --locked -p fahao-server

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 -m 700 /var/lib/fahao
COPY --from=build /src/target/release/fahao /usr/local/bin/fahao
USER 65532:65532
ENV FAHAO_DATA_DIR=/var/lib/fahao FAHAO_HTTP=0.0.0.0:8080
VOLUME /var/lib/fahao
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=3s CMD ["curl", "-fsS", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["fahao"]
CMD ["serve"]
