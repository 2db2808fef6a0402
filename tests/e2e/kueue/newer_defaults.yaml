# What Kueue 0.19 turns on by default, as far as Kueue 0.17.8 has it.
featureGates:
  AdmissionGatedBy: true
  DynamicResourceAllocation: true
  FinishOrphanedWorkloads: true
  TASMultiLayerTopology: true
  WorkloadIdentifierAnnotations: true
waitForPodsReady:
  timeout: 30m
  recoveryTimeout: 30m
  blockAdmission: false
# An admin maps device classes to quota.
resources:
  deviceClassMappings:
  - {name: example.com/chip, deviceClassNames: [chips.example.com]}
