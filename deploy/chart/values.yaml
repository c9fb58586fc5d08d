image:
  # Required: where you pushed the image built from deploy/Dockerfile.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullSecrets: []

job:
  # Required: distmarker commands, run in order. The chart adds --scheduler to each.
  #   - [train, s3://bucket/cohort.zarr, s3://bucket/model, --label, diagnosis, --control, CN, --case, AD]
  steps: []
  cpu: 1
  memory: 4Gi
  # How long the job waits for the scheduler, and for a first worker of each group.
  waitSeconds: 1800

scheduler:
  cpu: 1
  memory: 2Gi

# One process with one thread per Pod. `memory` is both the Pod's limit and Dask's.
workers:
  replicas: 4
  cpu: 1
  memory: 4Gi
  nodeSelector: {}
  tolerations: []

# One GPU per Pod.
gpuWorkers:
  replicas: 0
  cpu: 2
  memory: 8Gi
  # Default: the image's tag followed by -cuda.
  tag: ""
  resource: nvidia.com/gpu
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

# Scales `workers`. It cannot be combined with gpuWorkers.
autoscale:
  enabled: false
  minimum: 1
  maximum: 20

# Give the job and the workers, but not the scheduler, their access to the data.
credentials:
  # A Secret whose keys become environment variables, such as AWS_ACCESS_KEY_ID.
  secretName: ""
serviceAccount:
  # An existing account. Default: the chart creates one, with these annotations for workload identity.
  name: ""
  annotations: {}
# Plain settings, such as AWS_ENDPOINT_URL. Helm stores values unencrypted, so put no credential here.
env: {}
volumes: []
volumeMounts: []

# Dask runs any code that reaches its ports, so only this job's Pods and the operator may connect.
networkPolicy:
  enabled: true
  operatorNamespace: dask-operator
