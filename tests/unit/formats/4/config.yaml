# The config keys that format version 4 added. Never edit this file.
appwrapper:
  gpuResources: {example.com/npu: 1}
  faultTolerance:
    deactivationGracePeriod: 30s
