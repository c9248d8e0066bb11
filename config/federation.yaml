# yaml-language-server: $schema=federation.schema.json
#
# A routing file to start from. Only `auth` and `backends` are required, and every key is in
# docs/reference/routing-file.md. Paths start at this file's directory. Make the files that it names:
#
#   faas-federated keygen > admin-password
#   faas-federated keygen > federation-key
#   put each gateway's admin password in east-password and west-password
#   faas-federated check federation.yaml
#
# A running federator applies a saved edit within a second, and ignores a bad one.
version: 1

# Who may use the /system/ API. Invoking a function needs no login, unless it is private.
auth:
  users:
    admin:
      password_file: admin-password
      role: admin                       # or deployer, viewer or caller
    # team-a:
    #   password_hash: "$argon2id$..."  # from `faas-federated hash-password`
    #   role: deployer
    #   namespaces: [team-a]
    #   backends: [east]

# Every federator needs the same key. Without this line, `serve` creates the file if it is missing.
key_file: federation-key

backends:
  east:
    url: https://east.example.com       # a gateway, a bare provider or a federator
    auth: {username: admin, password_file: east-password}
    labels: {region: us}                # for constraints such as `federation.region == us`
    max_inflight: 500                   # further calls spill to the next copy
    # tls: {ca_file: east-ca.pem}       # if the system does not trust its certificate
  west:
    url: https://west.example.com
    auth: {username: admin, password_file: west-password}
    labels: {region: eu}
    # drain: true                       # last choice for calls, and no new functions

# Where a new function goes if no route places it and it names no backend.
default: [east]

# Read from the top. A function never leaves the backends of the first route that places it.
routes:
  - name: eu-only
    match:
      annotations: {residency: eu}
    backends: [west]

  - name: production
    match:
      annotations: {env: prod}
    backends: [east, west]              # a copy on each; west takes over when east fails
    # strategy: weighted                # or share the calls
    # weights: {east: 3, west: 1}

  # Routes combine: this one adds revisions, wherever the function is placed.
  - name: versioned-apis
    match:
      names: ["*-api"]                  # a pattern that starts with * needs quotes
    revisions: true                     # each image tag stays callable: /release/NAME/TAG/
    keep_revisions: 10

# Pin a function's revision, or split its calls.
# releases:
#   shop-api:
#     current: {1.4.0: 90, 1.5.0: 10}
#     aliases: {stable: 1.4.0}

# A host that reaches only one path.
# domains:
#   api.example.com: /release/shop-api/stable

# These are the defaults.
timeouts: {connect: 2s, list: 1s, control: 20s, invoke: 5m}
sync: {interval: 5s, settle: 3m, remember: 30d, prune: false}
