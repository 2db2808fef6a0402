# An array element that keeps its progress, on hold after a dependency was met.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/after: prep
    workload.codeflare.dev.appwrapper/arrayIndex: '3'
    workload.codeflare.dev.appwrapper/arrayLimit: '1'
    workload.codeflare.dev.appwrapper/arraySize: '1'
    workload.codeflare.dev.appwrapper/hold: 'true'
    workload.codeflare.dev.appwrapper/keepProgress: 'true'
    workload.codeflare.dev.appwrapper/timeLimit: 1h
  creationTimestamp: '2026-12-25T21:38:05Z'
  finalizers:
  - workload.codeflare.dev/finalizer
  generation: 3
  labels:
    kueue.x-k8s.io/queue-name: user-queue
    workload.codeflare.dev.appwrapper/array: kept
    workload.codeflare.dev/user: admin
    workload.codeflare.dev/userid: admin
  name: kept-3
  namespace: default
  resourceVersion: '892'
  uid: 1d70820e-9589-4cdd-83d0-ec7592d16ceb
spec:
  components:
  - template:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: kept-3
      spec:
        backoffLimit: 0
        completionMode: Indexed
        completions: 50
        parallelism: 5
        template:
          spec:
            containers:
            - command:
              - sh
              - -c
              - sleep 2
              image: busybox
              name: main
              resources:
                limits:
                  nvidia.com/gpu: 1
                requests:
                  cpu: 1
                  memory: 4Gi
            restartPolicy: Never
  suspend: true
status:
  attempts:
  - endedAt: '2026-12-25T21:38:29Z'
    message: annotation workload.codeflare.dev.appwrapper/hold is true
    number: 1
    reason: Held
    runningAt: '2026-12-25T21:38:07Z'
    startedAt: '2026-12-25T21:38:07Z'
  componentStatus:
  - apiVersion: batch/v1
    baseline: {}
    conditions:
    - lastTransitionTime: '2026-12-25T21:38:07Z'
      message: ''
      reason: ComponentCreatedSuccessfully
      status: 'True'
      type: ResourcesDeployed
    kept: true
    kind: Job
    name: kept-3
    podSets:
    - annotations:
        workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index
      path: template.spec.template
      replicas: 5
    uid: f591d4b3-62c5-486e-9753-1a3d4ed7772e
  conditions:
  - lastTransitionTime: '2026-12-25T21:38:29Z'
    message: annotation workload.codeflare.dev.appwrapper/hold is true
    reason: Held
    status: 'False'
    type: QuotaReserved
  - lastTransitionTime: '2026-12-25T21:38:29Z'
    message: ''
    reason: Suspended
    status: 'False'
    type: ResourcesDeployed
  - lastTransitionTime: '2026-12-25T21:38:29Z'
    message: ''
    reason: Suspended
    status: 'False'
    type: PodsReady
  - lastTransitionTime: '2026-12-25T21:38:07Z'
    message: ''
    reason: Resuming
    status: 'False'
    type: Unhealthy
  - lastTransitionTime: '2026-12-25T21:38:29Z'
    message: ''
    reason: DeletionComplete
    status: 'False'
    type: DeletingResources
  dependenciesMet:
  - prep
  phase: Suspended
  resettingCount: 0
  secondsRun: 22
  usage:
    began: '2026-12-25T21:38:07Z'
    holding: {}
    resourceSeconds:
      cpu: '110'
      memory: '472446402560'
      nvidia.com/gpu: '110'
    since: '2026-12-25T21:38:29Z'
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/composition: 2a98d3b35a73caa6
    workload.codeflare.dev.appwrapper/ownerName: kept-3
    workload.codeflare.dev.appwrapper/parked: 'true'
    workload.codeflare.dev.appwrapper/podSetMembers: '{"kept-3-0":[[0,"template.spec.template"]]}'
  creationTimestamp: '2026-12-25T21:38:07Z'
  finalizers:
  - kueue.x-k8s.io/resource-in-use
  generation: 2
  labels:
    kueue.x-k8s.io/job-uid: 1d70820e-9589-4cdd-83d0-ec7592d16ceb
  name: appwrapper-kept-3-1b118
  namespace: default
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: kept-3
    uid: 1d70820e-9589-4cdd-83d0-ec7592d16ceb
  resourceVersion: '885'
  uid: 7cb94461-c4b0-4a46-b51c-62cb78b4b9d2
spec:
  active: false
  podSets:
  - count: 5
    name: kept-3-0
    template:
      metadata: {}
      spec:
        affinity:
          nodeAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
            - preference:
                matchExpressions:
                - key: autopilot.ibm.com/gpuhealth
                  operator: NotIn
                  values:
                  - WARN
              weight: 50
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
              - matchExpressions:
                - key: autopilot.ibm.com/gpuhealth
                  operator: NotIn
                  values:
                  - TESTING
                  - EVICT
        containers:
        - command:
          - sh
          - -c
          - sleep 2
          image: busybox
          name: main
          resources:
            limits:
              nvidia.com/gpu: 1
            requests:
              cpu: 1
              memory: 4Gi
              nvidia.com/gpu: 1
        restartPolicy: Never
    topologyRequest:
      podIndexLabel: batch.kubernetes.io/job-completion-index
  priority: 0
  queueName: user-queue
status:
  accumulatedPastExecutionTimeSeconds: 22
  conditions:
  - lastTransitionTime: '2026-12-25T21:38:29Z'
    message: The workload is deactivated
    reason: Pending
    status: 'False'
    type: QuotaReserved
  - lastTransitionTime: '2026-12-25T21:38:29Z'
    message: The workload is deactivated
    observedGeneration: 2
    reason: Deactivated
    status: 'True'
    type: Evicted
  - lastTransitionTime: '2026-12-25T21:38:29Z'
    message: The workload has no reservation
    reason: NoReservation
    status: 'False'
    type: Admitted
  - lastTransitionTime: '2026-12-25T21:38:29Z'
    message: Not all pods are running or have succeeded
    reason: WaitForStart
    status: 'False'
    type: PodsReady
  - lastTransitionTime: '2026-12-25T21:38:29Z'
    message: The workload is deactivated
    reason: Deactivated
    status: 'False'
    type: Requeued
  schedulingStats:
    evictions:
    - count: 1
      reason: Deactivated
      underlyingCause: ''
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/ownerUID: 1d70820e-9589-4cdd-83d0-ec7592d16ceb
  creationTimestamp: '2026-12-25T21:38:07Z'
  generation: 2
  labels:
    workload.codeflare.dev/appwrapper: kept-3
  name: kept-3
  namespace: default
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: kept-3
    uid: 1d70820e-9589-4cdd-83d0-ec7592d16ceb
  resourceVersion: '912'
  uid: f591d4b3-62c5-486e-9753-1a3d4ed7772e
spec:
  backoffLimit: 0
  completionMode: Indexed
  completions: 50
  manualSelector: false
  parallelism: 5
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - status: 'True'
        type: DisruptionTarget
  podReplacementPolicy: Failed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: f591d4b3-62c5-486e-9753-1a3d4ed7772e
  suspend: true
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/workload: appwrapper-kept-3-1b118
        workload.codeflare.dev.appwrapper/attempt: '1'
        workload.codeflare.dev.appwrapper/previousEnd: ''
      labels:
        batch.kubernetes.io/controller-uid: f591d4b3-62c5-486e-9753-1a3d4ed7772e
        batch.kubernetes.io/job-name: kept-3
        controller-uid: f591d4b3-62c5-486e-9753-1a3d4ed7772e
        job-name: kept-3
        kueue.x-k8s.io/cluster-queue-name: cluster-queue
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: kept-3-0
        workload.codeflare.dev.appwrapper/array: kept
        workload.codeflare.dev.appwrapper/component: 1d70820e-9589-4cdd-83d0-ec7592d16ceb.0
        workload.codeflare.dev/appwrapper: kept-3
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - preference:
              matchExpressions:
              - key: autopilot.ibm.com/gpuhealth
                operator: NotIn
                values:
                - WARN
            weight: 50
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: autopilot.ibm.com/gpuhealth
                operator: NotIn
                values:
                - TESTING
                - EVICT
      containers:
      - command:
        - sh
        - -c
        - sleep 2
        env:
        - name: APPWRAPPER_NAME
          value: kept-3
        - name: APPWRAPPER_ATTEMPT
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.annotations['workload.codeflare.dev.appwrapper/attempt']
        - name: APPWRAPPER_PREVIOUS_END
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.annotations['workload.codeflare.dev.appwrapper/previousEnd']
        - name: APPWRAPPER_ARRAY_INDEX
          value: '3'
        image: busybox
        imagePullPolicy: Always
        name: main
        resources:
          limits:
            nvidia.com/gpu: '1'
          requests:
            cpu: '1'
            memory: 4Gi
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
      dnsPolicy: ClusterFirst
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  completedIndexes: 0-35
  conditions:
  - lastProbeTime: '2026-12-25T21:38:29Z'
    lastTransitionTime: '2026-12-25T21:38:29Z'
    message: Job suspended
    reason: JobSuspended
    status: 'True'
    type: Suspended
  ready: 0
  startTime: '2026-12-25T21:38:07Z'
  succeeded: 36
  terminating: 0
  uncountedTerminatedPods: {}
