# A routing file to start from. Every file that it names lies beside it in the pod.
auth:
  users:
    admin: {password_file: admin-password, role: admin}   # from the release's Secret
key_file: federation-key                                  # from the same Secret
backends:
  east:
    url: http://gateway.openfaas:8080
    auth: {username: admin, password_file: east-password} # from a Secret in `secrets`
  west:
    url: https://west.example.com
    auth: {username: admin, password_file: west-password}
routes:
  - name: production
    match: {annotations: {env: prod}}
    backends: [east, west]

# Keeps asynchronous calls in NATS. Name the Secret that holds nats.creds in the chart's `secrets`.
# queue:
#   url: nats://nats.nats:4222
#   credentials_file: nats.creds
