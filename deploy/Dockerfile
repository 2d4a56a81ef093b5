# From the repository's root:  docker build -f deploy/Dockerfile -t fahao .
# It listens on every address, so run it with FAHAO_STORE, and with FAHAO_REQUIRE_TOKEN or FAHAO_ALLOW_ANONYMOUS.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN scripts/build-static && mkdir /empty

FROM scratch
COPY --from=build /src/target/static/fahao /usr/local/bin/fahao
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build --chown=65532:65532 /empty /var/lib/fahao
USER 65532:65532
ENV PATH=/usr/local/bin FAHAO_DATA_DIR=/var/lib/fahao FAHAO_HTTP=0.0.0.0:8080
WORKDIR /var/lib/fahao
VOLUME /var/lib/fahao
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=3s CMD ["fahao", "ready"]
ENTRYPOINT ["fahao"]
CMD ["serve"]
