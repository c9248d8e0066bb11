# Functions for `faas-federated demo`. Log in as it tells you, then:
#
#   faas-federated explain europe -f examples/stack.yaml
#   faas-cli deploy -f examples/stack.yaml
#
# The demo's sandboxes pull no images: they run each `fprocess` on this machine.
version: 1.0
provider:
  name: openfaas

functions:
  # On one backend, by name.
  shout:
    image: example/shout:1.0.0
    fprocess: tr a-z A-Z
    annotations:
      com.openfaas.federation.gateway: west

  # On every backend. The quickest answers, and a call that may have run is safe to repeat.
  where:
    image: example/where:1.0.0
    fprocess: printenv SANDBOX_NAME
    annotations:
      com.openfaas.federation.gateway: "*"
      com.openfaas.federation.strategy: fastest
      com.openfaas.federation.idempotent: "true"

  # One copy, on the first backend with this label that has room.
  europe:
    image: example/europe:1.0.0
    fprocess: printenv SANDBOX_NAME
    constraints:
      - federation.region == eu
    annotations:
      com.openfaas.federation.gateway: "*"
      com.openfaas.federation.copies: "1"

  # Each tag is a revision. To send a tenth of the calls to a new one:
  #
  #   TAG=1.1.0 faas-cli deploy -f examples/stack.yaml --filter version \
  #     --annotation com.openfaas.federation.canary=10
  #   faas-federated revisions version
  version:
    image: example/version:${TAG:-1.0.0}
    fprocess: echo ${TAG:-1.0.0}
    annotations:
      com.openfaas.federation.revisions: "true"
