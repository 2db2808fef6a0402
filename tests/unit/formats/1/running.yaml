# A running wrapper in its second attempt, as the first release stored it. Never edit this file.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/failureGracePeriodDuration: 0s
    workload.codeflare.dev.appwrapper/podGroup: coscheduling
    workload.codeflare.dev.appwrapper/retryPausePeriodDuration: 0s
  creationTimestamp: '2026-12-25T06:33:56Z'
  finalizers:
  - workload.codeflare.dev/finalizer
  generation: 2
  labels:
    kueue.x-k8s.io/queue-name: user-queue
    workload.codeflare.dev/user: admin
    workload.codeflare.dev/userid: admin
  name: sample
  namespace: default
  resourceVersion: '488'
  uid: 576979df-30d4-483e-8eb9-66eae7fcd436
spec:
  components:
  - template:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: checkpoints
      spec:
        accessModes:
        - ReadWriteOnce
        resources:
          requests:
            storage: 1Gi
  - podSetInfos:
    - annotations:
        kueue.x-k8s.io/workload: appwrapper-sample-5a8f9
      labels:
        kueue.x-k8s.io/cluster-queue-name: cluster-queue
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: sample-0
    podSets:
    - annotations:
        workload.codeflare.dev.appwrapper/podTemplateRef: shape
      path: template.spec.template
    template:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: train
      spec:
        backoffLimit: 0
        ttlSecondsAfterFinished: 600
  - podSetInfos:
    - annotations:
        kueue.x-k8s.io/workload: appwrapper-sample-5a8f9
      labels:
        kueue.x-k8s.io/cluster-queue-name: cluster-queue
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: sample-1
    podSets:
    - path: template.template
      replicas: 2
    template:
      apiVersion: v1
      kind: PodTemplate
      metadata:
        name: g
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
  suspend: false
status:
  attempts:
  - endedAt: '2026-12-25T06:33:58Z'
    failedPod:
      container: main
      exitCode: 1
      name: train-xq4dr
      node: node-0
      reason: Error
    message: 'Job train failed: BackoffLimitExceeded: Job has reached the specified
      backoff limit; first pod train-xq4dr on node node-0, container main: Error with
      exit code 1'
    number: 1
    reason: FailedComponent
    startedAt: '2026-12-25T06:33:57Z'
  - failedPod:
      container: main
      exitCode: 1
      name: g-1
      node: node-0
      reason: Error
    number: 2
    startedAt: '2026-12-25T06:33:59Z'
  componentStatus:
  - apiVersion: v1
    conditions:
    - lastTransitionTime: '2026-12-25T06:33:59Z'
      message: ''
      reason: ComponentCreatedSuccessfully
      status: 'True'
      type: ResourcesDeployed
    kind: PersistentVolumeClaim
    name: checkpoints
    podSets: []
    uid: 0588fb92-dafb-479f-977e-97995cfa32ac
  - apiVersion: batch/v1
    conditions:
    - lastTransitionTime: '2026-12-25T06:33:59Z'
      message: ''
      reason: ComponentCreatedSuccessfully
      status: 'True'
      type: ResourcesDeployed
    kind: Job
    name: train
    podSets:
    - annotations:
        workload.codeflare.dev.appwrapper/podTemplateRef: shape
        workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index
      path: template.spec.template
      replicas: 1
    uid: 9a3e50f1-6a23-4895-b19a-71f275dda3a9
  - apiVersion: v1
    conditions:
    - lastTransitionTime: '2026-12-25T06:33:59Z'
      message: ''
      reason: ComponentCreatedSuccessfully
      status: 'True'
      type: ResourcesDeployed
    kind: PodTemplate
    members:
      replaced:
        '1': 1
      succeeded: '0'
    name: g
    podSets:
    - annotations:
        workload.codeflare.dev.appwrapper/tas-pod-index-label: workload.codeflare.dev.appwrapper/pod-index
      path: template.template
      replicas: 2
    uid: 1325d243-55dd-4c21-a706-69a21de4e309
  conditions:
  - lastTransitionTime: '2026-12-25T06:33:57Z'
    message: ''
    reason: Resuming
    status: 'True'
    type: QuotaReserved
  - lastTransitionTime: '2026-12-25T06:33:59Z'
    message: ''
    reason: Resuming
    status: 'True'
    type: ResourcesDeployed
  - lastTransitionTime: '2026-12-25T06:34:01Z'
    message: ''
    reason: SufficientPodsReady
    status: 'True'
    type: PodsReady
  - lastTransitionTime: '2026-12-25T06:33:59Z'
    message: ''
    reason: Resuming
    status: 'False'
    type: Unhealthy
  - lastTransitionTime: '2026-12-25T06:33:59Z'
    message: ''
    reason: DeletionComplete
    status: 'False'
    type: DeletingResources
  phase: Running
  podGroup:
    loweredAt: '2026-12-25T06:34:00Z'
    minMember: 2
    name: sample-gang-4d0b7
    scheduler: coscheduling
  podTemplates:
    shape:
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
              cpu: '2'
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Never
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  pods:
    expected: 2
    running: 2
  reclaimed:
    message: This quota has been given back, so a retry will queue again for all of
      it.
    pods: 1
    resources:
      cpu: '1'
  resettingCount: 1
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/composition: 089740205c3e0785
    workload.codeflare.dev.appwrapper/ownerName: sample
    workload.codeflare.dev.appwrapper/podSetMembers: '{"sample-0":[[1,"template.spec.template"]],"sample-1":[[2,"template.template"]]}'
  creationTimestamp: '2026-12-25T06:33:57Z'
  finalizers:
  - kueue.x-k8s.io/resource-in-use
  generation: 1
  labels:
    kueue.x-k8s.io/job-uid: 576979df-30d4-483e-8eb9-66eae7fcd436
  name: appwrapper-sample-5a8f9
  namespace: default
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 576979df-30d4-483e-8eb9-66eae7fcd436
  resourceVersion: '489'
  uid: 1d400c0a-2650-48b0-b85b-175274b67bd0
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
              cpu: '2'
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Never
        securityContext: {}
        terminationGracePeriodSeconds: 30
  - count: 2
    name: sample-1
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
    topologyRequest:
      podIndexLabel: workload.codeflare.dev.appwrapper/pod-index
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
        cpu: '2'
    - count: 2
      flavors:
        cpu: default-flavor
      name: sample-1
      resourceUsage:
        cpu: '2'
  conditions:
  - lastTransitionTime: '2026-12-25T06:33:57Z'
    message: Quota reserved in ClusterQueue cluster-queue
    observedGeneration: 1
    reason: QuotaReserved
    status: 'True'
    type: QuotaReserved
  - lastTransitionTime: '2026-12-25T06:33:57Z'
    message: The workload is admitted
    observedGeneration: 1
    reason: Admitted
    status: 'True'
    type: Admitted
  - lastTransitionTime: '2026-12-25T06:34:01Z'
    message: All pods are running or have succeeded
    reason: Recovered
    status: 'True'
    type: PodsReady
  reclaimablePods:
  - count: 1
    name: sample-1
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/ownerUID: 576979df-30d4-483e-8eb9-66eae7fcd436
  creationTimestamp: '2026-12-25T06:33:57Z'
  finalizers:
  - kubernetes.io/pvc-protection
  labels:
    workload.codeflare.dev/appwrapper: sample
  name: checkpoints
  namespace: default
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 576979df-30d4-483e-8eb9-66eae7fcd436
  resourceVersion: '397'
  uid: 0588fb92-dafb-479f-977e-97995cfa32ac
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 1Gi
  volumeMode: Filesystem
status:
  phase: Pending
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/ownerUID: 576979df-30d4-483e-8eb9-66eae7fcd436
  creationTimestamp: '2026-12-25T06:33:59Z'
  finalizers:
  - workload.codeflare.dev/verdict
  generation: 1
  labels:
    workload.codeflare.dev/appwrapper: sample
  name: train
  namespace: default
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 576979df-30d4-483e-8eb9-66eae7fcd436
  resourceVersion: '474'
  uid: 9a3e50f1-6a23-4895-b19a-71f275dda3a9
spec:
  backoffLimit: 0
  completionMode: NonIndexed
  completions: 1
  manualSelector: false
  parallelism: 1
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 9a3e50f1-6a23-4895-b19a-71f275dda3a9
  suspend: false
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/workload: appwrapper-sample-5a8f9
      labels:
        batch.kubernetes.io/controller-uid: 9a3e50f1-6a23-4895-b19a-71f275dda3a9
        batch.kubernetes.io/job-name: train
        controller-uid: 9a3e50f1-6a23-4895-b19a-71f275dda3a9
        job-name: train
        kueue.x-k8s.io/cluster-queue-name: cluster-queue
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: sample-0
        scheduling.x-k8s.io/pod-group: sample-gang-4d0b7
        workload.codeflare.dev/appwrapper: sample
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
            cpu: '2'
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Never
      schedulerName: scheduler-plugins-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
  ttlSecondsAfterFinished: 600
status:
  active: 1
  ready: 1
  startTime: '2026-12-25T06:33:59Z'
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/ownerUID: 576979df-30d4-483e-8eb9-66eae7fcd436
  creationTimestamp: '2026-12-25T06:33:59Z'
  generation: 1
  labels:
    workload.codeflare.dev/appwrapper: sample
  name: g
  namespace: default
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 576979df-30d4-483e-8eb9-66eae7fcd436
  resourceVersion: '451'
  uid: 1325d243-55dd-4c21-a706-69a21de4e309
template:
  metadata:
    annotations:
      kueue.x-k8s.io/workload: appwrapper-sample-5a8f9
    labels:
      kueue.x-k8s.io/cluster-queue-name: cluster-queue
      kueue.x-k8s.io/local-queue-name: user-queue
      kueue.x-k8s.io/podset: sample-1
      scheduling.x-k8s.io/pod-group: sample-gang-4d0b7
      workload.codeflare.dev/appwrapper: sample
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
    restartPolicy: Never
    schedulerName: scheduler-plugins-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
---
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/ownerUID: 576979df-30d4-483e-8eb9-66eae7fcd436
  creationTimestamp: '2026-12-25T06:33:59Z'
  generation: 2
  labels:
    workload.codeflare.dev/appwrapper: sample
  name: sample-gang-4d0b7
  namespace: default
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 576979df-30d4-483e-8eb9-66eae7fcd436
  resourceVersion: '479'
  uid: a572786f-a1ba-4e05-8027-a8d14f309788
spec:
  minMember: 2
status:
  failed: 1
  phase: Failed
  running: 1
  succeeded: 1
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kueue.x-k8s.io/workload: appwrapper-sample-5a8f9
    workload.codeflare.dev.appwrapper/ownerUID: 576979df-30d4-483e-8eb9-66eae7fcd436
    workload.codeflare.dev.appwrapper/replacement: '0'
  creationTimestamp: '2026-12-25T06:33:59Z'
  generation: 1
  labels:
    kueue.x-k8s.io/cluster-queue-name: cluster-queue
    kueue.x-k8s.io/local-queue-name: user-queue
    kueue.x-k8s.io/podset: sample-1
    scheduling.x-k8s.io/pod-group: sample-gang-4d0b7
    workload.codeflare.dev.appwrapper/pod-index: '0'
    workload.codeflare.dev/appwrapper: sample
  name: g-0
  namespace: default
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 576979df-30d4-483e-8eb9-66eae7fcd436
  resourceVersion: '472'
  uid: 556f6970-201b-4058-914a-3790bd6e1dce
spec:
  containers:
  - command:
    - sh
    - -c
    - serve
    env:
    - name: APPWRAPPER_POD_INDEX
      value: '0'
    image: busybox
    imagePullPolicy: Always
    name: main
    resources:
      requests:
        cpu: '1'
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-29f7t
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: node-0
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: scheduler-plugins-scheduler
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
  - name: kube-api-access-29f7t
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
        finishedAt: '2026-12-25T06:33:59Z'
        reason: Completed
        startedAt: '2026-12-25T06:33:59Z'
  phase: Succeeded
  qosClass: Burstable
  startTime: '2026-12-25T06:33:59Z'
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kueue.x-k8s.io/workload: appwrapper-sample-5a8f9
    workload.codeflare.dev.appwrapper/ownerUID: 576979df-30d4-483e-8eb9-66eae7fcd436
    workload.codeflare.dev.appwrapper/replacement: '1'
  creationTimestamp: '2026-12-25T06:34:01Z'
  finalizers:
  - workload.codeflare.dev/verdict
  generation: 1
  labels:
    kueue.x-k8s.io/cluster-queue-name: cluster-queue
    kueue.x-k8s.io/local-queue-name: user-queue
    kueue.x-k8s.io/podset: sample-1
    scheduling.x-k8s.io/pod-group: sample-gang-4d0b7
    workload.codeflare.dev.appwrapper/pod-index: '1'
    workload.codeflare.dev/appwrapper: sample
  name: g-1
  namespace: default
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 576979df-30d4-483e-8eb9-66eae7fcd436
  resourceVersion: '487'
  uid: 2eedc4f9-61c4-4f3c-90af-41ba8e3eccc4
spec:
  containers:
  - command:
    - sh
    - -c
    - serve
    env:
    - name: APPWRAPPER_POD_INDEX
      value: '1'
    image: busybox
    imagePullPolicy: Always
    name: main
    resources:
      requests:
        cpu: '1'
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-mksmc
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: node-0
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: scheduler-plugins-scheduler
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
  - name: kube-api-access-mksmc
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
    lastTransitionTime: '2026-12-25T06:34:01Z'
    status: 'True'
    type: PodScheduled
  - lastProbeTime: null
    lastTransitionTime: '2026-12-25T06:34:01Z'
    status: 'True'
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: '2026-12-25T06:34:01Z'
    status: 'True'
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: '2026-12-25T06:34:01Z'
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
        startedAt: '2026-12-25T06:34:01Z'
  phase: Running
  qosClass: Burstable
  startTime: '2026-12-25T06:34:01Z'
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kueue.x-k8s.io/workload: appwrapper-sample-5a8f9
  creationTimestamp: '2026-12-25T06:33:59Z'
  finalizers:
  - batch.kubernetes.io/job-tracking
  generateName: train-
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: 9a3e50f1-6a23-4895-b19a-71f275dda3a9
    batch.kubernetes.io/job-name: train
    controller-uid: 9a3e50f1-6a23-4895-b19a-71f275dda3a9
    job-name: train
    kueue.x-k8s.io/cluster-queue-name: cluster-queue
    kueue.x-k8s.io/local-queue-name: user-queue
    kueue.x-k8s.io/podset: sample-0
    scheduling.x-k8s.io/pod-group: sample-gang-4d0b7
    workload.codeflare.dev/appwrapper: sample
  name: train-r62h6
  namespace: default
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: train
    uid: 9a3e50f1-6a23-4895-b19a-71f275dda3a9
  resourceVersion: '464'
  uid: 275c3767-5e36-49c5-8943-e081140899f4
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
        cpu: '2'
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-c44dh
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: node-0
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: scheduler-plugins-scheduler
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
  - name: kube-api-access-c44dh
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
    lastTransitionTime: '2026-12-25T06:33:59Z'
    status: 'True'
    type: PodScheduled
  - lastProbeTime: null
    lastTransitionTime: '2026-12-25T06:33:59Z'
    status: 'True'
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: '2026-12-25T06:33:59Z'
    status: 'True'
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: '2026-12-25T06:33:59Z'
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
        startedAt: '2026-12-25T06:33:59Z'
  phase: Running
  qosClass: Burstable
  startTime: '2026-12-25T06:33:59Z'
