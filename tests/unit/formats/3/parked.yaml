# An AppWrapper in builtin mode that waits for another, in format version 3. Never edit this file.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/after: sample
  creationTimestamp: '2027-01-02T06:24:54Z'
  generation: 1
  labels:
    kueue.x-k8s.io/queue-name: user-queue
    workload.codeflare.dev/user: admin
    workload.codeflare.dev/userid: admin
  name: follower
  namespace: default
  resourceVersion: '420'
  uid: 4eca40d0-50d9-4dc4-a12e-f9535b137236
spec:
  components:
  - template:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: follower
      spec:
        template:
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
  suspend: true
status:
  componentStatus:
  - apiVersion: ''
    conditions: []
    kind: ''
    name: ''
    podSets:
    - annotations:
        workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index
      path: template.spec.template
      replicas: 1
  conditions:
  - lastTransitionTime: '2027-01-02T06:24:54Z'
    message: it waits for sample to succeed
    reason: AwaitingDependency
    status: 'False'
    type: QuotaReserved
  - lastTransitionTime: '2027-01-02T06:24:54Z'
    message: it waits for sample to succeed
    reason: AwaitingDependency
    status: 'False'
    type: Ready
  - lastTransitionTime: '2027-01-02T06:24:54Z'
    message: it waits for sample to succeed
    reason: AwaitingDependency
    status: 'True'
    type: Reconciling
  observedGeneration: 1
  phase: Suspended
  resettingCount: 0
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/ownerName: follower
    workload.codeflare.dev.appwrapper/parked: 'true'
    workload.codeflare.dev.appwrapper/podRequests: '[{"cpu":"1"}]'
  creationTimestamp: '2027-01-02T06:24:54Z'
  finalizers:
  - kueue.x-k8s.io/resource-in-use
  generation: 1
  labels:
    kueue.x-k8s.io/job-uid: 4eca40d0-50d9-4dc4-a12e-f9535b137236
    workload.codeflare.dev/user: admin
  name: appwrapper-follower-13973
  namespace: default
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: follower
    uid: 4eca40d0-50d9-4dc4-a12e-f9535b137236
  resourceVersion: '429'
  uid: e1f6dade-b023-4759-b547-c9c6257fb91e
spec:
  active: false
  podSets:
  - count: 1
    name: follower-0
    template:
      metadata: {}
      spec:
        containers:
        - command:
          - sh
          - -c
          - serve
          image: busybox
          imagePullPolicy: Always
          name: main
          resources:
            requests:
              cpu: '1'
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        preemptionPolicy: PreemptLowerPriority
        restartPolicy: Never
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
    topologyRequest:
      podIndexLabel: batch.kubernetes.io/job-completion-index
  priority: 0
  queueName: user-queue
status:
  conditions:
  - lastTransitionTime: '2027-01-02T06:24:54Z'
    message: The workload is deactivated
    observedGeneration: 1
    reason: Deactivated
    status: 'True'
    type: Evicted
  schedulingStats:
    evictions:
    - count: 1
      reason: Deactivated
      underlyingCause: ''
