# A sweep with claimed devices, whose Job has counted a drained pod, in format version 6. Never edit this file.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/failureGracePeriodDuration: 0s
    workload.codeflare.dev.appwrapper/retryLimit: '0'
    workload.codeflare.dev.appwrapper/retryPausePeriodDuration: 0s
  creationTimestamp: '2027-01-02T16:55:44Z'
  finalizers:
  - workload.codeflare.dev/finalizer
  generation: 2
  labels:
    kueue.x-k8s.io/queue-name: user-queue
    workload.codeflare.dev/user: admin
    workload.codeflare.dev/userid: admin
  name: sample
  namespace: test-3ac63a5f
  resourceVersion: '743'
  uid: 72c8fb6d-d985-417e-be5e-22368ab7863e
spec:
  components:
  - podSetInfos:
    - annotations:
        kueue.x-k8s.io/workload: appwrapper-sample-8898b
      labels:
        kueue.x-k8s.io/cluster-queue-name: test-3ac63a5f
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: sample-0
    template:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: sample
      spec:
        backoffLimit: 0
        completionMode: Indexed
        completions: 3
        parallelism: 2
        template:
          metadata: {}
          spec:
            containers:
            - command:
              - sh
              - -c
              - trap 'exit 0' TERM; serve
              image: busybox
              name: main
              resources:
                claims:
                - name: gpus
                requests:
                  cpu: 100m
            resourceClaims:
            - name: gpus
              resourceClaimTemplateName: gpus
            restartPolicy: Never
status:
  attempts:
  - disruptedAt: '2027-01-02T16:55:45Z'
    disruptedPods:
    - c912143f-2970-4f7b-80a6-ebe5208aa7fe
    disruptedUntil: '2027-01-02T16:56:46Z'
    disruption: pod sample-0-h9p6d on node node-3 was disrupted (EvictionByEvictionAPI)
    number: 1
    startedAt: '2027-01-02T16:55:45Z'
  componentStatus:
  - apiVersion: batch/v1
    baseline: {}
    conditions:
    - lastTransitionTime: '2027-01-02T16:55:45Z'
      message: ''
      reason: ComponentCreatedSuccessfully
      status: 'True'
      type: ResourcesDeployed
    kind: Job
    miscounted:
    - disruption: EvictionByEvictionAPI
      index: '0'
      name: sample-0-h9p6d
      uid: c912143f-2970-4f7b-80a6-ebe5208aa7fe
    name: sample
    podSets:
    - annotations:
        workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index
      path: template.spec.template
      replicas: 2
    uid: 38609e4d-9d6b-403a-bca8-6db496b6e622
  conditions:
  - lastTransitionTime: '2027-01-02T16:55:45Z'
    message: ''
    reason: Resuming
    status: 'True'
    type: QuotaReserved
  - lastTransitionTime: '2027-01-02T16:55:46Z'
    message: ''
    reason: SufficientPodsReady
    status: 'True'
    type: Ready
  - lastTransitionTime: '2027-01-02T16:55:45Z'
    message: ''
    reason: Resuming
    status: 'True'
    type: ResourcesDeployed
  - lastTransitionTime: '2027-01-02T16:55:46Z'
    message: ''
    reason: SufficientPodsReady
    status: 'True'
    type: PodsReady
  - lastTransitionTime: '2027-01-02T16:55:45Z'
    message: ''
    reason: Resuming
    status: 'False'
    type: Unhealthy
  observedGeneration: 2
  phase: Running
  pods:
    expected: 2
    ready: 2
    running: 2
  resettingCount: 0
  usage:
    began: '2027-01-02T16:55:45Z'
    flavors:
      test-3ac63a5f:
        cpu: 200m
        dra.example.com/gpu: '2'
    holding:
      cpu: 200m
      dra.example.com/gpu: '2'
    queue: user-queue
    resourceSeconds: {}
    since: '2027-01-02T16:55:45Z'
  warnings:
  - 'Job sample took 1 stopped pods for done: their work runs again later'
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/claimedDevices: '{"gpus":{"dra.example.com/gpu":1}}'
    workload.codeflare.dev.appwrapper/ownerName: sample
    workload.codeflare.dev.appwrapper/podRequests: '[{"cpu":"100m"}]'
  creationTimestamp: '2027-01-02T16:55:45Z'
  finalizers:
  - workload.codeflare.dev/finalizer
  - kueue.x-k8s.io/resource-in-use
  generation: 1
  labels:
    kueue.x-k8s.io/job-uid: 72c8fb6d-d985-417e-be5e-22368ab7863e
    workload.codeflare.dev/user: admin
  name: appwrapper-sample-8898b
  namespace: test-3ac63a5f
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 72c8fb6d-d985-417e-be5e-22368ab7863e
  resourceVersion: '690'
  uid: 6f3083a5-b6c8-42b2-bed2-88fb79616305
spec:
  active: true
  podSets:
  - count: 2
    name: sample-0
    template:
      metadata: {}
      spec:
        containers:
        - command:
          - sh
          - -c
          - trap 'exit 0' TERM; serve
          image: busybox
          imagePullPolicy: Always
          name: main
          resources:
            requests:
              cpu: 100m
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        preemptionPolicy: PreemptLowerPriority
        resourceClaims:
        - name: gpus
          resourceClaimTemplateName: gpus
        restartPolicy: Never
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
    topologyRequest:
      podIndexLabel: batch.kubernetes.io/job-completion-index
  priority: 0
  queueName: user-queue
status:
  admission:
    clusterQueue: test-3ac63a5f
    podSetAssignments:
    - count: 2
      flavors:
        cpu: test-3ac63a5f
        dra.example.com/gpu: test-3ac63a5f
      name: sample-0
      resourceUsage:
        cpu: 200m
        dra.example.com/gpu: '2'
  conditions:
  - lastTransitionTime: '2027-01-02T16:55:45Z'
    message: Quota reserved in ClusterQueue test-3ac63a5f
    observedGeneration: 1
    reason: QuotaReserved
    status: 'True'
    type: QuotaReserved
  - lastTransitionTime: '2027-01-02T16:55:45Z'
    message: The workload is admitted
    observedGeneration: 1
    reason: Admitted
    status: 'True'
    type: Admitted
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/ownerUID: 72c8fb6d-d985-417e-be5e-22368ab7863e
  creationTimestamp: '2027-01-02T16:55:45Z'
  finalizers:
  - workload.codeflare.dev/verdict
  generation: 1
  labels:
    workload.codeflare.dev/appwrapper: sample
  name: sample
  namespace: test-3ac63a5f
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 72c8fb6d-d985-417e-be5e-22368ab7863e
  resourceVersion: '745'
  uid: 38609e4d-9d6b-403a-bca8-6db496b6e622
spec:
  backoffLimit: 0
  completionMode: Indexed
  completions: 3
  manualSelector: false
  parallelism: 2
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - status: 'True'
        type: DisruptionTarget
  podReplacementPolicy: Failed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 38609e4d-9d6b-403a-bca8-6db496b6e622
  suspend: false
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/workload: appwrapper-sample-8898b
        workload.codeflare.dev.appwrapper/attempt: '1'
        workload.codeflare.dev.appwrapper/injectedKeys: kueue.x-k8s.io/cluster-queue-name,kueue.x-k8s.io/local-queue-name,kueue.x-k8s.io/podset,kueue.x-k8s.io/workload,workload.codeflare.dev.appwrapper/attempt,workload.codeflare.dev.appwrapper/component,workload.codeflare.dev.appwrapper/previousEnd,workload.codeflare.dev/appwrapper
        workload.codeflare.dev.appwrapper/previousEnd: ''
      finalizers:
      - workload.codeflare.dev/verdict
      labels:
        batch.kubernetes.io/controller-uid: 38609e4d-9d6b-403a-bca8-6db496b6e622
        batch.kubernetes.io/job-name: sample
        controller-uid: 38609e4d-9d6b-403a-bca8-6db496b6e622
        job-name: sample
        kueue.x-k8s.io/cluster-queue-name: test-3ac63a5f
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: sample-0
        workload.codeflare.dev.appwrapper/component: 72c8fb6d-d985-417e-be5e-22368ab7863e.0
        workload.codeflare.dev/appwrapper: sample
    spec:
      containers:
      - command:
        - sh
        - -c
        - trap 'exit 0' TERM; serve
        env:
        - name: APPWRAPPER_NAME
          value: sample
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
        image: busybox
        imagePullPolicy: Always
        name: main
        resources:
          claims:
          - name: gpus
          requests:
            cpu: 100m
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
      dnsPolicy: ClusterFirst
      resourceClaims:
      - name: gpus
        resourceClaimTemplateName: gpus-cd5ce8d7.appwrapper
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  active: 2
  completedIndexes: '0'
  ready: 2
  startTime: '2027-01-02T16:55:45Z'
  succeeded: 1
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    batch.kubernetes.io/job-completion-index: '1'
    kueue.x-k8s.io/workload: appwrapper-sample-8898b
    workload.codeflare.dev.appwrapper/attempt: '1'
    workload.codeflare.dev.appwrapper/injectedKeys: kueue.x-k8s.io/cluster-queue-name,kueue.x-k8s.io/local-queue-name,kueue.x-k8s.io/podset,kueue.x-k8s.io/workload,workload.codeflare.dev.appwrapper/attempt,workload.codeflare.dev.appwrapper/component,workload.codeflare.dev.appwrapper/previousEnd,workload.codeflare.dev/appwrapper
    workload.codeflare.dev.appwrapper/previousEnd: ''
  creationTimestamp: '2027-01-02T16:55:45Z'
  finalizers:
  - workload.codeflare.dev/verdict
  - batch.kubernetes.io/job-tracking
  generateName: sample-1-
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: 38609e4d-9d6b-403a-bca8-6db496b6e622
    batch.kubernetes.io/job-completion-index: '1'
    batch.kubernetes.io/job-name: sample
    controller-uid: 38609e4d-9d6b-403a-bca8-6db496b6e622
    job-name: sample
    kueue.x-k8s.io/cluster-queue-name: test-3ac63a5f
    kueue.x-k8s.io/local-queue-name: user-queue
    kueue.x-k8s.io/podset: sample-0
    workload.codeflare.dev.appwrapper/component: 72c8fb6d-d985-417e-be5e-22368ab7863e.0
    workload.codeflare.dev/appwrapper: sample
  name: sample-1-km2bj
  namespace: test-3ac63a5f
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: sample
    uid: 38609e4d-9d6b-403a-bca8-6db496b6e622
  resourceVersion: '716'
  uid: 41219d63-1ac7-4d5c-be1c-202f8c7c7178
spec:
  containers:
  - command:
    - sh
    - -c
    - trap 'exit 0' TERM; serve
    env:
    - name: APPWRAPPER_NAME
      value: sample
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
    - name: JOB_COMPLETION_INDEX
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['batch.kubernetes.io/job-completion-index']
    image: busybox
    imagePullPolicy: Always
    name: main
    resources:
      claims:
      - name: gpus
      requests:
        cpu: 100m
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-hq2dr
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: sample-1
  nodeName: node-0
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  resourceClaims:
  - name: gpus
    resourceClaimTemplateName: gpus-cd5ce8d7.appwrapper
  restartPolicy: Never
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-hq2dr
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T16:55:45Z'
    status: 'True'
    type: PodScheduled
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T16:55:45Z'
    status: 'True'
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T16:55:45Z'
    status: 'True'
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T16:55:45Z'
    status: 'True'
    type: Ready
  containerStatuses:
  - image: busybox
    imageID: ''
    lastState: {}
    name: main
    ready: true
    restartCount: 0
    started: true
    state:
      running:
        startedAt: '2027-01-02T16:55:45Z'
  observedGeneration: 1
  phase: Running
  qosClass: Burstable
  resourceClaimStatuses:
  - name: gpus
    resourceClaimName: sample-1-km2bj-gpus-lqzvp
  startTime: '2027-01-02T16:55:45Z'
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    batch.kubernetes.io/job-completion-index: '2'
    kueue.x-k8s.io/workload: appwrapper-sample-8898b
    workload.codeflare.dev.appwrapper/attempt: '1'
    workload.codeflare.dev.appwrapper/injectedKeys: kueue.x-k8s.io/cluster-queue-name,kueue.x-k8s.io/local-queue-name,kueue.x-k8s.io/podset,kueue.x-k8s.io/workload,workload.codeflare.dev.appwrapper/attempt,workload.codeflare.dev.appwrapper/component,workload.codeflare.dev.appwrapper/previousEnd,workload.codeflare.dev/appwrapper
    workload.codeflare.dev.appwrapper/previousEnd: ''
  creationTimestamp: '2027-01-02T16:55:46Z'
  finalizers:
  - workload.codeflare.dev/verdict
  - batch.kubernetes.io/job-tracking
  generateName: sample-2-
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: 38609e4d-9d6b-403a-bca8-6db496b6e622
    batch.kubernetes.io/job-completion-index: '2'
    batch.kubernetes.io/job-name: sample
    controller-uid: 38609e4d-9d6b-403a-bca8-6db496b6e622
    job-name: sample
    kueue.x-k8s.io/cluster-queue-name: test-3ac63a5f
    kueue.x-k8s.io/local-queue-name: user-queue
    kueue.x-k8s.io/podset: sample-0
    workload.codeflare.dev.appwrapper/component: 72c8fb6d-d985-417e-be5e-22368ab7863e.0
    workload.codeflare.dev/appwrapper: sample
  name: sample-2-q2qkm
  namespace: test-3ac63a5f
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: sample
    uid: 38609e4d-9d6b-403a-bca8-6db496b6e622
  resourceVersion: '742'
  uid: 3c5464b8-29b1-4d7d-9c5c-d61a770af8f1
spec:
  containers:
  - command:
    - sh
    - -c
    - trap 'exit 0' TERM; serve
    env:
    - name: APPWRAPPER_NAME
      value: sample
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
    - name: JOB_COMPLETION_INDEX
      valueFrom:
        fieldRef:
          apiVersion: v1
          fieldPath: metadata.labels['batch.kubernetes.io/job-completion-index']
    image: busybox
    imagePullPolicy: Always
    name: main
    resources:
      claims:
      - name: gpus
      requests:
        cpu: 100m
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-jpzwl
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: sample-2
  nodeName: node-1
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  resourceClaims:
  - name: gpus
    resourceClaimTemplateName: gpus-cd5ce8d7.appwrapper
  restartPolicy: Never
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-jpzwl
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
            path: namespace
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T16:55:46Z'
    status: 'True'
    type: PodScheduled
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T16:55:46Z'
    status: 'True'
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T16:55:46Z'
    status: 'True'
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T16:55:46Z'
    status: 'True'
    type: Ready
  containerStatuses:
  - image: busybox
    imageID: ''
    lastState: {}
    name: main
    ready: true
    restartCount: 0
    started: true
    state:
      running:
        startedAt: '2027-01-02T16:55:46Z'
  observedGeneration: 1
  phase: Running
  qosClass: Burstable
  resourceClaimStatuses:
  - name: gpus
    resourceClaimName: sample-2-q2qkm-gpus-l4v2q
  startTime: '2027-01-02T16:55:46Z'
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  creationTimestamp: '2027-01-02T16:55:44Z'
  name: gpus
  namespace: test-3ac63a5f
  resourceVersion: '681'
  uid: a1d63e0a-538b-405b-a100-ecb379e0b293
spec:
  metadata: {}
  spec:
    devices:
      requests:
      - exactly:
          allocationMode: ExactCount
          count: 1
          deviceClassName: gpu.nvidia.com
        name: gpu
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/composition: b03ab848a9e04ff3
    workload.codeflare.dev.appwrapper/copyOf: gpus
  creationTimestamp: '2027-01-02T16:55:45Z'
  name: gpus-cd5ce8d7.appwrapper
  namespace: test-3ac63a5f
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 72c8fb6d-d985-417e-be5e-22368ab7863e
  resourceVersion: '695'
  uid: fa6920fe-6eb2-4afe-8243-58e5a3bdab9c
spec:
  metadata: {}
  spec:
    devices:
      requests:
      - exactly:
          allocationMode: ExactCount
          count: 1
          deviceClassName: gpu.nvidia.com
        name: gpu
