# A running AppWrapper in builtin mode, with a sidecar and a reclaimed pod, in format version 3. Never edit this file.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  creationTimestamp: '2027-01-02T06:24:54Z'
  finalizers:
  - workload.codeflare.dev/finalizer
  generation: 2
  labels:
    kueue.x-k8s.io/queue-name: user-queue
    workload.codeflare.dev/user: admin
    workload.codeflare.dev/userid: admin
  name: sample
  namespace: default
  resourceVersion: '460'
  uid: 97b419e1-70a4-41a9-9ba5-e1eedfd1ae30
spec:
  components:
  - podSetInfos:
    - annotations:
        kueue.x-k8s.io/workload: appwrapper-sample-25855
      labels:
        kueue.x-k8s.io/cluster-queue-name: cluster-queue
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: sample-0
    template:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: sample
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
            initContainers:
            - command:
              - sh
              - -c
              - serve
              image: busybox
              name: proxy
              resources:
                requests:
                  cpu: 500m
              restartPolicy: Always
            restartPolicy: Never
  - podSetInfos:
    - annotations:
        kueue.x-k8s.io/workload: appwrapper-sample-25855
      labels:
        kueue.x-k8s.io/cluster-queue-name: cluster-queue
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: sample-1
    template:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: short
      spec:
        template:
          metadata: {}
          spec:
            containers:
            - command:
              - sh
              - -c
              - sleep 1
              image: busybox
              name: main
              resources:
                requests:
                  cpu: '1'
            restartPolicy: Never
status:
  attempts:
  - number: 1
    startedAt: '2027-01-02T06:24:55Z'
  componentStatus:
  - apiVersion: batch/v1
    baseline: {}
    conditions:
    - lastTransitionTime: '2027-01-02T06:24:55Z'
      message: ''
      reason: ComponentCreatedSuccessfully
      status: 'True'
      type: ResourcesDeployed
    kind: Job
    name: sample
    podSets:
    - annotations:
        workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index
      path: template.spec.template
      replicas: 1
    uid: 9f6e7912-445d-42a8-b7c8-c48e925f8584
  - apiVersion: batch/v1
    baseline: {}
    conditions:
    - lastTransitionTime: '2027-01-02T06:24:55Z'
      message: ''
      reason: ComponentCreatedSuccessfully
      status: 'True'
      type: ResourcesDeployed
    kind: Job
    name: short
    podSets:
    - annotations:
        workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index
      path: template.spec.template
      replicas: 1
    uid: 0d73f00c-d647-456d-b545-6f563e1a42bd
    verdict:
      message: 'CompletionsReached: Reached expected number of succeeded pods'
      succeeded: true
      time: '2027-01-02T06:24:57Z'
  conditions:
  - lastTransitionTime: '2027-01-02T06:24:55Z'
    message: ''
    reason: Resuming
    status: 'True'
    type: QuotaReserved
  - lastTransitionTime: '2027-01-02T06:24:55Z'
    message: ''
    reason: SufficientPodsReady
    status: 'True'
    type: Ready
  - lastTransitionTime: '2027-01-02T06:24:55Z'
    message: ''
    reason: Resuming
    status: 'True'
    type: ResourcesDeployed
  - lastTransitionTime: '2027-01-02T06:24:55Z'
    message: ''
    reason: SufficientPodsReady
    status: 'True'
    type: PodsReady
  - lastTransitionTime: '2027-01-02T06:24:55Z'
    message: ''
    reason: Resuming
    status: 'False'
    type: Unhealthy
  observedGeneration: 2
  phase: Running
  pods:
    expected: 1
    ready: 1
    running: 1
  reclaimed:
    message: This quota has been given back, so a retry will queue again for all of
      it.
    podSets:
      sample-1: 1
    pods: 1
    resources:
      cpu: '1'
  resettingCount: 0
  usage:
    began: '2027-01-02T06:24:55Z'
    holding:
      cpu: 1500m
    resourceSeconds:
      cpu: '5'
    since: '2027-01-02T06:24:57Z'
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/ownerName: sample
    workload.codeflare.dev.appwrapper/podRequests: '[{"cpu":"1500m"},{"cpu":"1"}]'
  creationTimestamp: '2027-01-02T06:24:54Z'
  finalizers:
  - workload.codeflare.dev/finalizer
  - kueue.x-k8s.io/resource-in-use
  generation: 1
  labels:
    kueue.x-k8s.io/job-uid: 97b419e1-70a4-41a9-9ba5-e1eedfd1ae30
    workload.codeflare.dev/user: admin
  name: appwrapper-sample-25855
  namespace: default
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 97b419e1-70a4-41a9-9ba5-e1eedfd1ae30
  resourceVersion: '459'
  uid: 6615e1e2-f4c3-4f95-9a61-ba9d36f96e3b
spec:
  active: true
  podSets:
  - count: 1
    name: sample-0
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
        initContainers:
        - command:
          - sh
          - -c
          - serve
          image: busybox
          imagePullPolicy: Always
          name: proxy
          resources:
            requests:
              cpu: 500m
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        overhead:
          cpu: 500m
        preemptionPolicy: PreemptLowerPriority
        restartPolicy: Never
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
    topologyRequest:
      podIndexLabel: batch.kubernetes.io/job-completion-index
  - count: 1
    name: sample-1
    template:
      metadata: {}
      spec:
        containers:
        - command:
          - sh
          - -c
          - sleep 1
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
  admission:
    clusterQueue: cluster-queue
    podSetAssignments:
    - count: 1
      flavors:
        cpu: default-flavor
      name: sample-0
      resourceUsage:
        cpu: 1500m
    - count: 1
      flavors:
        cpu: default-flavor
      name: sample-1
      resourceUsage:
        cpu: '1'
  conditions:
  - lastTransitionTime: '2027-01-02T06:24:54Z'
    message: Quota reserved in ClusterQueue cluster-queue
    observedGeneration: 1
    reason: QuotaReserved
    status: 'True'
    type: QuotaReserved
  - lastTransitionTime: '2027-01-02T06:24:54Z'
    message: The workload is admitted
    observedGeneration: 1
    reason: Admitted
    status: 'True'
    type: Admitted
  reclaimablePods:
  - count: 1
    name: sample-1
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/ownerUID: 97b419e1-70a4-41a9-9ba5-e1eedfd1ae30
  creationTimestamp: '2027-01-02T06:24:55Z'
  generation: 1
  labels:
    workload.codeflare.dev/appwrapper: sample
  name: sample
  namespace: default
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 97b419e1-70a4-41a9-9ba5-e1eedfd1ae30
  resourceVersion: '451'
  uid: 9f6e7912-445d-42a8-b7c8-c48e925f8584
spec:
  backoffLimit: 6
  completionMode: NonIndexed
  completions: 1
  manualSelector: false
  parallelism: 1
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 9f6e7912-445d-42a8-b7c8-c48e925f8584
  suspend: false
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/workload: appwrapper-sample-25855
        workload.codeflare.dev.appwrapper/attempt: '1'
      labels:
        batch.kubernetes.io/controller-uid: 9f6e7912-445d-42a8-b7c8-c48e925f8584
        batch.kubernetes.io/job-name: sample
        controller-uid: 9f6e7912-445d-42a8-b7c8-c48e925f8584
        job-name: sample
        kueue.x-k8s.io/cluster-queue-name: cluster-queue
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: sample-0
        workload.codeflare.dev.appwrapper/component: 97b419e1-70a4-41a9-9ba5-e1eedfd1ae30.0
        workload.codeflare.dev/appwrapper: sample
    spec:
      containers:
      - command:
        - sh
        - -c
        - serve
        env:
        - name: APPWRAPPER_NAME
          value: sample
        - name: APPWRAPPER_ATTEMPT
          value: '1'
        - name: APPWRAPPER_PREVIOUS_END
        image: busybox
        imagePullPolicy: Always
        name: main
        resources:
          requests:
            cpu: '1'
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
      dnsPolicy: ClusterFirst
      initContainers:
      - command:
        - sh
        - -c
        - serve
        env:
        - name: APPWRAPPER_NAME
          value: sample
        - name: APPWRAPPER_ATTEMPT
          value: '1'
        - name: APPWRAPPER_PREVIOUS_END
        image: busybox
        imagePullPolicy: Always
        name: proxy
        resources:
          requests:
            cpu: 500m
        restartPolicy: Always
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  active: 1
  ready: 1
  startTime: '2027-01-02T06:24:55Z'
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/ownerUID: 97b419e1-70a4-41a9-9ba5-e1eedfd1ae30
  creationTimestamp: '2027-01-02T06:24:55Z'
  generation: 1
  labels:
    workload.codeflare.dev/appwrapper: sample
  name: short
  namespace: default
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 97b419e1-70a4-41a9-9ba5-e1eedfd1ae30
  resourceVersion: '456'
  uid: 0d73f00c-d647-456d-b545-6f563e1a42bd
spec:
  backoffLimit: 6
  completionMode: NonIndexed
  completions: 1
  manualSelector: false
  parallelism: 1
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 0d73f00c-d647-456d-b545-6f563e1a42bd
  suspend: false
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/workload: appwrapper-sample-25855
        workload.codeflare.dev.appwrapper/attempt: '1'
      labels:
        batch.kubernetes.io/controller-uid: 0d73f00c-d647-456d-b545-6f563e1a42bd
        batch.kubernetes.io/job-name: short
        controller-uid: 0d73f00c-d647-456d-b545-6f563e1a42bd
        job-name: short
        kueue.x-k8s.io/cluster-queue-name: cluster-queue
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: sample-1
        workload.codeflare.dev.appwrapper/component: 97b419e1-70a4-41a9-9ba5-e1eedfd1ae30.1
        workload.codeflare.dev/appwrapper: sample
    spec:
      containers:
      - command:
        - sh
        - -c
        - sleep 1
        env:
        - name: APPWRAPPER_NAME
          value: sample
        - name: APPWRAPPER_ATTEMPT
          value: '1'
        - name: APPWRAPPER_PREVIOUS_END
        image: busybox
        imagePullPolicy: Always
        name: main
        resources:
          requests:
            cpu: '1'
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
      dnsPolicy: ClusterFirst
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  completionTime: '2027-01-02T06:24:57Z'
  conditions:
  - lastProbeTime: '2027-01-02T06:24:57Z'
    lastTransitionTime: '2027-01-02T06:24:57Z'
    message: Reached expected number of succeeded pods
    reason: CompletionsReached
    status: 'True'
    type: SuccessCriteriaMet
  - lastProbeTime: '2027-01-02T06:24:57Z'
    lastTransitionTime: '2027-01-02T06:24:57Z'
    message: Reached expected number of succeeded pods
    reason: CompletionsReached
    status: 'True'
    type: Complete
  ready: 0
  startTime: '2027-01-02T06:24:55Z'
  succeeded: 1
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kueue.x-k8s.io/workload: appwrapper-sample-25855
    workload.codeflare.dev.appwrapper/attempt: '1'
  creationTimestamp: '2027-01-02T06:24:55Z'
  finalizers:
  - batch.kubernetes.io/job-tracking
  generateName: sample-
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: 9f6e7912-445d-42a8-b7c8-c48e925f8584
    batch.kubernetes.io/job-name: sample
    controller-uid: 9f6e7912-445d-42a8-b7c8-c48e925f8584
    job-name: sample
    kueue.x-k8s.io/cluster-queue-name: cluster-queue
    kueue.x-k8s.io/local-queue-name: user-queue
    kueue.x-k8s.io/podset: sample-0
    workload.codeflare.dev.appwrapper/component: 97b419e1-70a4-41a9-9ba5-e1eedfd1ae30.0
    workload.codeflare.dev/appwrapper: sample
  name: sample-sjkdv
  namespace: default
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: sample
    uid: 9f6e7912-445d-42a8-b7c8-c48e925f8584
  resourceVersion: '444'
  uid: dc139ba9-a541-45fe-8ed4-e19722c6198b
spec:
  containers:
  - command:
    - sh
    - -c
    - serve
    env:
    - name: APPWRAPPER_NAME
      value: sample
    - name: APPWRAPPER_ATTEMPT
      value: '1'
    - name: APPWRAPPER_PREVIOUS_END
    image: busybox
    imagePullPolicy: Always
    name: main
    resources:
      requests:
        cpu: '1'
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-68szb
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  initContainers:
  - command:
    - sh
    - -c
    - serve
    env:
    - name: APPWRAPPER_NAME
      value: sample
    - name: APPWRAPPER_ATTEMPT
      value: '1'
    - name: APPWRAPPER_PREVIOUS_END
    image: busybox
    imagePullPolicy: Always
    name: proxy
    resources:
      requests:
        cpu: 500m
    restartPolicy: Always
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-68szb
      readOnly: true
  nodeName: node-2
  preemptionPolicy: PreemptLowerPriority
  priority: 0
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
  - name: kube-api-access-68szb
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
    lastTransitionTime: '2027-01-02T06:24:55Z'
    status: 'True'
    type: PodScheduled
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T06:24:55Z'
    status: 'True'
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T06:24:55Z'
    status: 'True'
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T06:24:55Z'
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
        startedAt: '2027-01-02T06:24:55Z'
  initContainerStatuses:
  - image: busybox
    imageID: ''
    lastState: {}
    name: proxy
    ready: true
    restartCount: 0
    started: true
    state:
      running:
        startedAt: '2027-01-02T06:24:55Z'
  phase: Running
  qosClass: Burstable
  startTime: '2027-01-02T06:24:55Z'
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kueue.x-k8s.io/workload: appwrapper-sample-25855
    workload.codeflare.dev.appwrapper/attempt: '1'
  creationTimestamp: '2027-01-02T06:24:55Z'
  generateName: short-
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: 0d73f00c-d647-456d-b545-6f563e1a42bd
    batch.kubernetes.io/job-name: short
    controller-uid: 0d73f00c-d647-456d-b545-6f563e1a42bd
    job-name: short
    kueue.x-k8s.io/cluster-queue-name: cluster-queue
    kueue.x-k8s.io/local-queue-name: user-queue
    kueue.x-k8s.io/podset: sample-1
    workload.codeflare.dev.appwrapper/component: 97b419e1-70a4-41a9-9ba5-e1eedfd1ae30.1
    workload.codeflare.dev/appwrapper: sample
  name: short-x67bc
  namespace: default
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: short
    uid: 0d73f00c-d647-456d-b545-6f563e1a42bd
  resourceVersion: '455'
  uid: 0d5c3188-a0b2-457a-8039-a07c745dc1d7
spec:
  containers:
  - command:
    - sh
    - -c
    - sleep 1
    env:
    - name: APPWRAPPER_NAME
      value: sample
    - name: APPWRAPPER_ATTEMPT
      value: '1'
    - name: APPWRAPPER_PREVIOUS_END
    image: busybox
    imagePullPolicy: Always
    name: main
    resources:
      requests:
        cpu: '1'
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-ghkmc
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: node-3
  preemptionPolicy: PreemptLowerPriority
  priority: 0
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
  - name: kube-api-access-ghkmc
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
    lastTransitionTime: '2027-01-02T06:24:55Z'
    status: 'True'
    type: PodScheduled
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T06:24:55Z'
    status: 'True'
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T06:24:56Z'
    reason: PodCompleted
    status: 'False'
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T06:24:56Z'
    reason: PodCompleted
    status: 'False'
    type: Ready
  containerStatuses:
  - image: busybox
    imageID: ''
    lastState: {}
    name: main
    ready: false
    restartCount: 0
    started: false
    state:
      terminated:
        exitCode: 0
        finishedAt: '2027-01-02T06:24:56Z'
        reason: Completed
        startedAt: '2027-01-02T06:24:55Z'
  phase: Succeeded
  qosClass: Burstable
  startTime: '2027-01-02T06:24:55Z'
