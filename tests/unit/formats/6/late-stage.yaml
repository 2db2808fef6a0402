# A custom kind that runs again, since a stage began after its success, in format version 6. Never edit this file.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  creationTimestamp: '2027-01-02T16:56:02Z'
  finalizers:
  - workload.codeflare.dev/finalizer
  generation: 4
  labels:
    kueue.x-k8s.io/queue-name: user-queue
    workload.codeflare.dev/user: admin
    workload.codeflare.dev/userid: admin
  name: w
  namespace: test-36e14c57
  resourceVersion: '875'
  uid: f24e0233-baf4-4994-9d34-207a7843ca54
spec:
  components:
  - podSetInfos:
    - annotations:
        kueue.x-k8s.io/workload: appwrapper-w-c836b
      labels:
        kueue.x-k8s.io/cluster-queue-name: test-36e14c57
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: w-0
    podSets:
    - path: template.spec.worker
      replicas: 1
    template:
      apiVersion: test-36e14c57.example.com/v1
      kind: Widget
      metadata:
        name: x
      spec:
        worker:
          metadata: {}
          spec:
            containers:
            - command:
              - sh
              - -c
              - serve
              image: busybox
              name: main
              resources:
                requests:
                  cpu: '1'
            restartPolicy: Never
status:
  attempts:
  - endedAt: '2027-01-02T16:56:16Z'
    message: Widget x began another stage after its success, so it runs again
    number: 1
    reason: LateStage
    startedAt: '2027-01-02T16:56:05Z'
  - number: 2
    startedAt: '2027-01-02T16:56:16Z'
  componentStatus:
  - apiVersion: test-36e14c57.example.com/v1
    baseline: {}
    conditions:
    - lastTransitionTime: '2027-01-02T16:56:16Z'
      message: ''
      reason: ComponentCreatedSuccessfully
      status: 'True'
      type: ResourcesDeployed
    kind: Widget
    name: x
    podSets:
    - path: template.spec.worker
      replicas: 1
    stageWaitSeconds: 22
    uid: ef7aa383-ecbd-4f6c-9a22-48b1520a81bb
  conditions:
  - lastTransitionTime: '2027-01-02T16:56:16Z'
    message: ''
    reason: Resuming
    status: 'True'
    type: QuotaReserved
  - lastTransitionTime: '2027-01-02T16:56:16Z'
    message: 0 of 1 pods are running; Widget x has 0 of its 1 pods
    reason: InsufficientPodsReady
    status: 'False'
    type: Ready
  - lastTransitionTime: '2027-01-02T16:56:16Z'
    message: ''
    reason: Resuming
    status: 'True'
    type: ResourcesDeployed
  - lastTransitionTime: '2027-01-02T16:56:16Z'
    message: 0 of 1 pods are running; Widget x has 0 of its 1 pods
    reason: InsufficientPodsReady
    status: 'False'
    type: PodsReady
  - lastTransitionTime: '2027-01-02T16:56:05Z'
    message: ''
    reason: Resuming
    status: 'False'
    type: Unhealthy
  - lastTransitionTime: '2027-01-02T16:56:16Z'
    message: ''
    reason: DeletionComplete
    status: 'False'
    type: DeletingResources
  - lastTransitionTime: '2027-01-02T16:56:16Z'
    message: 0 of 1 pods are running; Widget x has 0 of its 1 pods
    reason: InsufficientPodsReady
    status: 'True'
    type: Reconciling
  observedGeneration: 4
  phase: Running
  pods:
    expected: 1
    ready: 0
    running: 0
  podsMissingSince: '2027-01-02T16:56:16Z'
  resettingCount: 0
  usage:
    began: '2027-01-02T16:56:05Z'
    flavors:
      test-36e14c57:
        cpu: '1'
    holding:
      cpu: '1'
    periods:
    - began: '2027-01-02T16:56:05Z'
      ended: '2027-01-02T16:56:16Z'
      queue: user-queue
      resourceSeconds:
        test-36e14c57:
          cpu: '11'
    queue: user-queue
    resourceSeconds:
      cpu: '11'
    since: '2027-01-02T16:56:16Z'
  warnings:
  - 'Widget x does not say when it has ended, so it keeps its quota for 22s after
    each stage: give it a successCondition'
