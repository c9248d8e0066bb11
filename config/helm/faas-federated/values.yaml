image:
  # Required. No image is published: build one from the Dockerfile and push it to your registry.
  repository: ""
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The routing file, as text: `--set-file routing=routing.yaml`, or a `routing: |` block.
# A map is refused, because Helm would sort the backends and turn 1.10 into 1.1.
routing: ""
# Instead of `routing`: a ConfigMap of your own, with the key routing.yaml.
routingConfigMap: ""

# The chart makes no Secret, since under `helm template` and Argo CD each rendering would make a new
# key. It mounts the Secret that has its Deployment's name, if there is one. Put admin-password and
# federation-key in that one.
#
# Further Secrets, whose keys appear as files beside the routing file. `items` picks and renames keys.
#   - name: backend-logins
#   - name: basic-auth
#     items: [{key: basic-auth-password, path: east-password}]
secrets: []

# With these off, the pods get no token and no rights.
kubernetes:
  # Reads the routing file's ConfigMap through the API server, and reports each load as an Event.
  followConfigMap: false
  # The namespaces that `teams` in the routing file name. Each gets a Role for its FederationRoutes.
  routeNamespaces: []
  # With those, installs the definition of FederationRoute. That takes an admin of the cluster.
  installDefinition: true

replicas: 2
# Threads for calls. Fixed, because a pod without a CPU limit sees all of its node's CPUs.
workers: 2
# `provider` when an OpenFaaS gateway stands in front.
mode: gateway
logFormat: json
# More flags for `serve`, such as --near=region=eu or --access-log.
extraArgs: []
extraEnv: []
# For example, the projected token of a service account, which OpenFaaS IAM takes as a login.
extraVolumes: []
extraVolumeMounts: []

shutdown:
  # A stopping pod serves for this long, while it is taken out of its Service.
  delaySeconds: 5
  # Then calls in flight get this long to finish.
  timeoutSeconds: 30

resources:
  requests: {cpu: 100m, memory: 128Mi}

service:
  type: ClusterIP
  port: 8080
  annotations: {}

ingress:
  enabled: false
  className: ""
  annotations: {}
  hosts: []
  # A kubernetes.io/tls Secret for those hosts. Logins are Basic, so set it.
  tlsSecret: ""

serviceMonitor:
  enabled: false
  interval: 15s
  # Whatever your Prometheus selects ServiceMonitors by.
  labels: {}

# A CronJob that runs `faas-federated export`. The backups hold the functions' environments.
backup:
  enabled: false
  schedule: "17 2 * * *"
  # Required: a PersistentVolumeClaim of your own, whose storage outlives this cluster.
  claim: ""
  # How many earlier backups stay beside federation.json.
  keep: 30
  # An admin, and the key of that user's password in the Secret that has the Deployment's name.
  username: admin
  passwordKey: admin-password

# The provider for AWS Lambda, at http://NAME-lambda:8080. Its password is the key lambda-password in
# the Secret that has the Deployment's name.
lambda:
  enabled: false
  region: ""
  # The outputs Table and FunctionRole of config/aws/lambda.yaml, and its parameter Prefix.
  table: ""
  functionRole: ""
  prefix: faas
  # On EKS: the output ProviderRole.
  providerRole: ""
  # Elsewhere: a Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  credentialsSecret: ""
  replicas: 2
  # More flags for `lambda`, such as --architecture=arm64.
  extraArgs: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
