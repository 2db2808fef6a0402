# The config keys that format version 5 added. Never edit this file.
appwrapper:
  podGroup:
    default: auto
    schedulerNames: {kai: kai-scheduler, kubernetes: default-scheduler}
  limits:
    retryLimit: 5
    retryPause: 10m
    terminationGracePeriod: 5m
    deleteAfterSuccess: 168h
    deleteAfterFailure: 336h
    priorityClasses: {"*": [low]}
