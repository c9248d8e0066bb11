FROM rust:1.95-bookworm AS source
WORKDIR /src
COPY . .

# `--target shim` builds the layer that a function's image needs on Lambda, and nothing else.
FROM source AS build-shim
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    scripts/build-shim && install -D -t /out target/shim/faas-lambda-shim
# Only /tmp is writable on Lambda.
RUN mkdir -p /out/var/openfaas && ln -s /tmp/openfaas-secrets /out/var/openfaas/secrets

FROM scratch AS shim
COPY --from=build-shim /out /

FROM source AS build
RUN rustup component add llvm-tools
# The commit that /system/info reports.
ARG FAAS_FEDERATED_COMMIT
# With `false`, the build takes a third of the time, and calls take more CPU.
ARG TUNED=true
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    if [ "$TUNED" = true ]; then \
        scripts/build-tuned && install -D -t /out/bin target/tuned/faas-federated; \
    else \
        cargo install --locked --all-features --path . --root /out; \
    fi

# glibc and CA certificates, and no shell.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /out/bin/faas-federated /usr/local/bin/faas-federated
# Only root may write here. So `serve` never creates a key file that would go with the container,
# and leave the functions that it has deployed locked.
USER 0:0
WORKDIR /etc/faas-federated
USER 65532:65532
ENV FAAS_FEDERATED_LISTEN=[::]:8080 FAAS_FEDERATED_ADMIN_LISTEN=[::]:8082
EXPOSE 8080 8082
ENTRYPOINT ["/usr/local/bin/faas-federated"]
CMD ["serve", "--config", "/etc/faas-federated/routing.yaml"]
