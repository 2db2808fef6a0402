# Generated from config/ by `make generate`.
image:
  repository: kueue-appwrapper
  tag: ''
replicas: 2
resources:
  requests:
    cpu: 200m
    memory: 256Mi
  limits:
    memory: 1Gi
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
topologySpreadConstraints:
- topologyKey: kubernetes.io/hostname
  maxSkew: 1
  whenUnsatisfiable: ScheduleAnyway
  labelSelector:
    matchLabels:
      control-plane: controller-manager
priorityClassName: ''
imagePullSecrets: []
overlays:
  podGangs: false
  secrets: false
  monitoring: false
  multikueueManager: false
  multikueueWorker: false
certManager:
  enabled: false
monitoring:
  labels: {}
webhook:
  port: 9443
kueue:
  namespace: kueue-system
  serviceAccount: kueue-controller-manager
config: {}
