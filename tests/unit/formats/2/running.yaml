# A running AppWrapper with a Warning on record, in format version 2. Never edit this file.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/podGroup: coscheduling
  creationTimestamp: '2026-12-25T17:37:41Z'
  finalizers:
  - workload.codeflare.dev/finalizer
  generation: 2
  labels:
    kueue.x-k8s.io/queue-name: user-queue
    workload.codeflare.dev/user: admin
    workload.codeflare.dev/userid: admin
  name: sample
  namespace: default
  resourceVersion: '1561'
  uid: 99e9910c-b29c-461b-b231-7ec05afe1410
spec:
  components:
  - podSetInfos:
    - annotations:
        kueue.x-k8s.io/workload: appwrapper-sample-15d02
      labels:
        kueue.x-k8s.io/cluster-queue-name: cluster-queue
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: sample-0
    template:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: train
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
            volumes:
            - configMap:
                name: late
              name: settings
  - podSetInfos:
    - annotations:
        kueue.x-k8s.io/workload: appwrapper-sample-15d02
      labels:
        kueue.x-k8s.io/cluster-queue-name: cluster-queue
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: sample-1
    podSets:
    - path: template.template
      replicas: 1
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
  - number: 1
    startedAt: '2026-12-25T17:37:42Z'
    warningEvents:
    - kind: Pod
      message: 'MountVolume.SetUp failed for volume "settings" : configmap "late"
        not found'
      name: train-6zq9p
      reason: FailedMount
  componentStatus:
  - apiVersion: batch/v1
    conditions:
    - lastTransitionTime: '2026-12-25T17:37:42Z'
      message: ''
      reason: ComponentCreatedSuccessfully
      status: 'True'
      type: ResourcesDeployed
    kind: Job
    name: train
    podSets:
    - annotations:
        workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index
      path: template.spec.template
      replicas: 1
    uid: b40e8278-7fbe-4f1d-afeb-28df6f2db51f
  - apiVersion: v1
    conditions:
    - lastTransitionTime: '2026-12-25T17:37:42Z'
      message: ''
      reason: ComponentCreatedSuccessfully
      status: 'True'
      type: ResourcesDeployed
    kind: PodTemplate
    name: g
    podSets:
    - annotations:
        workload.codeflare.dev.appwrapper/tas-pod-index-label: workload.codeflare.dev.appwrapper/pod-index
      path: template.template
      replicas: 1
    uid: 79892ba8-31b4-4826-b4d3-da3cca6201fe
  conditions:
  - lastTransitionTime: '2026-12-25T17:37:42Z'
    message: ''
    reason: Resuming
    status: 'True'
    type: QuotaReserved
  - lastTransitionTime: '2026-12-25T17:37:42Z'
    message: ''
    reason: Resuming
    status: 'True'
    type: ResourcesDeployed
  - lastTransitionTime: '2026-12-25T17:37:43Z'
    message: ''
    reason: SufficientPodsReady
    status: 'True'
    type: PodsReady
  - lastTransitionTime: '2026-12-25T17:37:42Z'
    message: ''
    reason: Resuming
    status: 'False'
    type: Unhealthy
  phase: Running
  podGroup:
    minMember: 2
    name: sample-gang-d52b9
    scheduler: coscheduling
  pods:
    expected: 2
    ready: 2
    running: 2
  resettingCount: 0
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/composition: b449e03614c2956d
    workload.codeflare.dev.appwrapper/ownerName: sample
    workload.codeflare.dev.appwrapper/podSetMembers: '{"sample-0":[[0,"template.spec.template"]],"sample-1":[[1,"template.template"]]}'
  creationTimestamp: '2026-12-25T17:37:41Z'
  finalizers:
  - kueue.x-k8s.io/resource-in-use
  generation: 1
  labels:
    kueue.x-k8s.io/job-uid: 99e9910c-b29c-461b-b231-7ec05afe1410
  name: appwrapper-sample-15d02
  namespace: default
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 99e9910c-b29c-461b-b231-7ec05afe1410
  resourceVersion: '1562'
  uid: ffc8c431-4ae1-4d07-97e3-804a70226e09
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
          name: main
          resources:
            requests:
              cpu: '1'
        restartPolicy: Never
        volumes:
        - configMap:
            name: late
          name: settings
  - count: 1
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
        cpu: '1'
    - count: 1
      flavors:
        cpu: default-flavor
      name: sample-1
      resourceUsage:
        cpu: '1'
  conditions:
  - lastTransitionTime: '2026-12-25T17:37:41Z'
    message: Quota reserved in ClusterQueue cluster-queue
    observedGeneration: 1
    reason: QuotaReserved
    status: 'True'
    type: QuotaReserved
  - lastTransitionTime: '2026-12-25T17:37:41Z'
    message: The workload is admitted
    observedGeneration: 1
    reason: Admitted
    status: 'True'
    type: Admitted
  - lastTransitionTime: '2026-12-25T17:37:43Z'
    message: All pods are running or have succeeded
    reason: Started
    status: 'True'
    type: PodsReady
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/ownerUID: 99e9910c-b29c-461b-b231-7ec05afe1410
  creationTimestamp: '2026-12-25T17:37:42Z'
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
    uid: 99e9910c-b29c-461b-b231-7ec05afe1410
  resourceVersion: '1543'
  uid: b40e8278-7fbe-4f1d-afeb-28df6f2db51f
spec:
  backoffLimit: 6
  completionMode: NonIndexed
  completions: 1
  manualSelector: false
  parallelism: 1
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: b40e8278-7fbe-4f1d-afeb-28df6f2db51f
  suspend: false
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/workload: appwrapper-sample-15d02
      labels:
        batch.kubernetes.io/controller-uid: b40e8278-7fbe-4f1d-afeb-28df6f2db51f
        batch.kubernetes.io/job-name: train
        controller-uid: b40e8278-7fbe-4f1d-afeb-28df6f2db51f
        job-name: train
        kueue.x-k8s.io/cluster-queue-name: cluster-queue
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: sample-0
        scheduling.x-k8s.io/pod-group: sample-gang-d52b9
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
      volumes:
      - configMap:
          defaultMode: 420
          name: late
        name: settings
status:
  active: 1
  ready: 0
  startTime: '2026-12-25T17:37:42Z'
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: v1
kind: PodTemplate
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/ownerUID: 99e9910c-b29c-461b-b231-7ec05afe1410
  creationTimestamp: '2026-12-25T17:37:42Z'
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
    uid: 99e9910c-b29c-461b-b231-7ec05afe1410
  resourceVersion: '1540'
  uid: 79892ba8-31b4-4826-b4d3-da3cca6201fe
template:
  metadata:
    annotations:
      kueue.x-k8s.io/workload: appwrapper-sample-15d02
    labels:
      kueue.x-k8s.io/cluster-queue-name: cluster-queue
      kueue.x-k8s.io/local-queue-name: user-queue
      kueue.x-k8s.io/podset: sample-1
      scheduling.x-k8s.io/pod-group: sample-gang-d52b9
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
    workload.codeflare.dev.appwrapper/ownerUID: 99e9910c-b29c-461b-b231-7ec05afe1410
  creationTimestamp: '2026-12-25T17:37:42Z'
  generation: 1
  labels:
    workload.codeflare.dev/appwrapper: sample
  name: sample-gang-d52b9
  namespace: default
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 99e9910c-b29c-461b-b231-7ec05afe1410
  resourceVersion: '1560'
  uid: 535b7a0c-076a-4a1a-b9ff-6b34807f6eb1
spec:
  minMember: 2
status:
  occupiedBy: default/train
  phase: Running
  running: 2
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kueue.x-k8s.io/workload: appwrapper-sample-15d02
    workload.codeflare.dev.appwrapper/ownerUID: 99e9910c-b29c-461b-b231-7ec05afe1410
    workload.codeflare.dev.appwrapper/replacement: '0'
  creationTimestamp: '2026-12-25T17:37:42Z'
  finalizers:
  - workload.codeflare.dev/verdict
  generation: 1
  labels:
    kueue.x-k8s.io/cluster-queue-name: cluster-queue
    kueue.x-k8s.io/local-queue-name: user-queue
    kueue.x-k8s.io/podset: sample-1
    scheduling.x-k8s.io/pod-group: sample-gang-d52b9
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
    uid: 99e9910c-b29c-461b-b231-7ec05afe1410
  resourceVersion: '1552'
  uid: c6456a5a-6a30-444a-bd52-9ddb13ce5fe5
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
      name: kube-api-access-z9th2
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
  - name: kube-api-access-z9th2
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
    lastTransitionTime: '2026-12-25T17:37:42Z'
    status: 'True'
    type: PodScheduled
  - lastProbeTime: null
    lastTransitionTime: '2026-12-25T17:37:42Z'
    status: 'True'
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: '2026-12-25T17:37:42Z'
    status: 'True'
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: '2026-12-25T17:37:42Z'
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
        startedAt: '2026-12-25T17:37:42Z'
  phase: Running
  qosClass: Burstable
  startTime: '2026-12-25T17:37:42Z'
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kueue.x-k8s.io/workload: appwrapper-sample-15d02
  creationTimestamp: '2026-12-25T17:37:42Z'
  finalizers:
  - batch.kubernetes.io/job-tracking
  generateName: train-
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: b40e8278-7fbe-4f1d-afeb-28df6f2db51f
    batch.kubernetes.io/job-name: train
    controller-uid: b40e8278-7fbe-4f1d-afeb-28df6f2db51f
    job-name: train
    kueue.x-k8s.io/cluster-queue-name: cluster-queue
    kueue.x-k8s.io/local-queue-name: user-queue
    kueue.x-k8s.io/podset: sample-0
    scheduling.x-k8s.io/pod-group: sample-gang-d52b9
    workload.codeflare.dev/appwrapper: sample
  name: train-6zq9p
  namespace: default
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: train
    uid: b40e8278-7fbe-4f1d-afeb-28df6f2db51f
  resourceVersion: '1559'
  uid: be28393d-6a31-4f46-81a0-337e5bf9c1b6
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
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-lv28v
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: node-3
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
  - configMap:
      defaultMode: 420
      name: late
    name: settings
  - name: kube-api-access-lv28v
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
    lastTransitionTime: '2026-12-25T17:37:42Z'
    status: 'True'
    type: PodScheduled
  - lastProbeTime: null
    lastTransitionTime: '2026-12-25T17:37:43Z'
    status: 'True'
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: '2026-12-25T17:37:43Z'
    status: 'True'
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: '2026-12-25T17:37:43Z'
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
        startedAt: '2026-12-25T17:37:43Z'
  phase: Running
  qosClass: Burstable
  startTime: '2026-12-25T17:37:42Z'
