# Both teams deploy this file unchanged. It names neither a namespace nor a backend.
version: 1.0
provider:
  name: openfaas
  gateway: http://127.0.0.1:8080
functions:
  echo:
    image: ghcr.io/openfaas/alpine:latest
    fprocess: cat
    skip_build: true
