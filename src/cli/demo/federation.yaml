# The demo's routing file. Save a change, and it is in force within a second.
auth:
  users:
    admin: {password_file: password, role: admin}
key_file: federation-key

backends:
  east:
    url: http://EAST
    auth: {username: admin, password_file: sandbox-password}
    labels: {region: us}
  west:
    url: http://WEST
    auth: {username: admin, password_file: sandbox-password}
    labels: {region: eu}

default: [east, west]

routes:
  - name: hello
    match: {names: hello}
    backends: [east, west]    # in order of preference; try [west]
    strategy: failover        # try weighted
  - name: shop
    match: {names: shop}
    rollout: {steps: [10, 50], interval: 3s, min_calls: 5}    # hasty, for the demo

sync: {interval: 1s, settle: 5s}
timeouts: {picker: 5s}    # a sandbox starts a process for each call
