image:
  repository: "" # required: where you pushed the image built from infra/Dockerfile
  tag: "" # the chart's appVersion
  pullSecrets: [] # such as [{name: registry}]

# A Secret with AIDE_DATABASE_URL, AIDE_REDIS_URL, AIDE_STORAGE_URL and AIDE_SECRET_KEY. Its other keys are set too.
existingSecret: aide
# An existing account, such as one with a role for the bucket.
serviceAccountName: ""
# The address that browsers use, and the ranges from which the ingress controller connects.
publicUrl: ""
trustedProxies: []
graceSeconds: 25
# Other settings, such as {AIDE_MODEL: deepseek/deepseek-flash}.
env: {}

# For every pod, unless web, beat or a worker has `resources` of its own.
resources:
  requests: { cpu: 250m, memory: 512Mi }
  limits: { memory: 3Gi }
nodeSelector: {}
tolerations: []

web:
  replicas: 2
beat:
  resources:
    requests: { cpu: 20m, memory: 256Mi }
    limits: { memory: 1Gi }

# With KEDA, each has from `replicas` to `maxReplicas` pods, one for every `backlog` items that wait.
workers:
  default: { queues: [default, board, runs], replicas: 1, maxReplicas: 4, backlog: 16 }
  ingest: { queues: [ingest], replicas: 1, maxReplicas: 4, backlog: 16 }
  eval: { queues: [eval], replicas: 1, maxReplicas: 2, backlog: 32 }
keda:
  enabled: false
  databaseKey: AIDE_DATABASE_URL # the Secret's key with which KEDA connects

ingress:
  enabled: false # for the host of publicUrl
  className: ""
  annotations: {}
  tlsSecret: ""
