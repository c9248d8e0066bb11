# yaml-language-server: $schema=../../config/federation.schema.json
#
# Two teams behind one endpoint. Who deploys decides where a function runs.
auth:
  users:
    admin: {password_file: admin-password, role: admin}
    team-a: {password_file: team-a-password, role: deployer, namespaces: team-a, backends: shared}
    team-b: {password_file: team-b-password, role: deployer, namespaces: team-b, backends: dedicated}

backends:
  shared:
    url: http://127.0.0.1:8091
    auth: {password_file: sandbox-password}
  # An installation with only the stock namespace, which clients see as team-b.
  dedicated:
    url: http://127.0.0.1:8092
    auth: {password_file: sandbox-password}
    namespaces: {team-b: openfaas-fn}

routes:
  - name: team-a
    match: {users: team-a}
    namespace: team-a
    backends: shared
  - name: team-b
    match: {users: team-b}
    namespace: team-b
    backends: dedicated
