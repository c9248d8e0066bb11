provider:
  name: openfaas

functions:
  # The demo's sandboxes pull no images: they run each `fprocess` on this machine.
  choose:
    image: example/choose:1.0.0
    fprocess: python3 ${PWD}/choose.py

  greet:
    image: example/greet:${TAG:-1.0.0}
    fprocess: echo ${TAG:-1.0.0}
    annotations:
      com.openfaas.federation.revisions: "true"
      com.openfaas.federation.picker: choose
