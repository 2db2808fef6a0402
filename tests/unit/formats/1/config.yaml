# Every config key of the first release. Never edit this file.
webhooksEnabled: true
appwrapper:
  userRBACAdmissionCheck: true
  schedulerName: ""
  defaultQueueName: ""
  reclaim: auto
  strictKinds: false
  allowedRoleKinds: []
  kinds: []
  podGroup:
    default: none
    schedulerNames: {}
  faultTolerance:
    admissionGracePeriod: 1m
    warmupGracePeriod: 5m
    failureGracePeriod: 1m
    resetPause: 1m30s
    retryLimit: 3
    deletionGracePeriod: 10m
    gracePeriodCeiling: 24h
    successTTLCeiling: 168h
    deadNodeDeletionGracePeriod: 30s
    podFailurePolicy: component
    monitorComponents: true
  autopilot:
    injectAntiAffinities: true
    monitorNodes: true
    preferNoScheduleWeight: 50
    resourceTaints:
      nvidia.com/gpu:
      - key: autopilot.ibm.com/gpuhealth
        value: WARN
        effect: PreferNoSchedule
      - key: autopilot.ibm.com/gpuhealth
        value: TESTING
        effect: NoSchedule
      - key: autopilot.ibm.com/gpuhealth
        value: EVICT
        effect: NoExecute
kueue:
  mode: auto
  namespace: kueue-system
  configMap: kueue-manager-config
controllerManager:
  metrics:
    bindAddress: :8443
  health:
    bindAddress: :8081
  leaderElection: false
  enableHTTP2: false
certManagement:
  namespace: ""
  certificateDir: ""
  certificateName: appwrapper-ca
  certificateOrg: appwrapper
  mutatingWebhookConfigName: appwrapper-mutating-webhook-configuration
  validatingWebhookConfigName: appwrapper-validating-webhook-configuration
  webhookServiceName: appwrapper-webhook-service
  webhookSecretName: appwrapper-webhook-server-cert
