image:
  # Required: where you pushed the image that `make image` builds.
  repository: ""
  # The default is the chart's appVersion. A digest takes the place of the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2
# With one shard, one replica works and the others stand by. With more, they share the subjects.
shards: 1
# A replica that is stopped waits for its requests in flight. Keep this above the longest timeLimit of a POST or the like.
terminationGracePeriodSeconds: 60

# What workflows may connect to: NAME, *.DOMAIN, an address or a CIDR, each with an optional :PORT.
# A change needs no restart.
allowedHosts: []

# The shipped workflows to run in this namespace, each with an account of its own and the least rights. For example:
#   sriov-network:
#     enabled: true
#     params: {operatorNamespace: openshift-sriov-network-operator}
workflows: {}

# text or json.
logFormat: json
# Serves /healthz, /readyz and /metrics.
port: 8080

# Takes deliveries at /hooks/NAMESPACE/NAME, over plain HTTP, behind the Service flowd-webhooks.
webhooks:
  enabled: false
  port: 8081
  service: {type: ClusterIP, port: 80, annotations: {}}
  ingress: {enabled: false, host: "", className: "", tlsSecretName: "", annotations: {}}
  # This needs Gateway API's CRDs.
  httpRoute: {enabled: false, parentRefs: [], hostnames: []}
  # from is the peers that may reach the port, as in a NetworkPolicy.
  networkPolicy: {enabled: false, from: []}

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}

metrics:
  service: {enabled: true}
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: {enabled: false, interval: 30s, labels: {}}
  prometheusRule: {enabled: false, labels: {}}

podDisruptionBudget: {enabled: true, maxUnavailable: 1}

rbac:
  # Adds Workflows to the view, edit and admin ClusterRoles.
  aggregate: true
  # Lets flowd get, list and patch anything, to remove its own finalizer where a workflow's account is gone.
  removeOrphanedFinalizers: true

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# The default prefers a different node for each replica.
affinity: {}
topologySpreadConstraints: []
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
