# A running batch in builtin mode, with a clock, held pods and dependents, in format version 4. Never edit this file.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/timeLimit: 48h
  creationTimestamp: '2027-01-02T10:37:20Z'
  finalizers:
  - workload.codeflare.dev/finalizer
  generation: 2
  labels:
    kueue.x-k8s.io/queue-name: user-queue
    workload.codeflare.dev/user: admin
    workload.codeflare.dev/userid: admin
  name: sample
  namespace: sample
  resourceVersion: '2319'
  uid: f368fc25-983d-4177-8467-b5948c063cbe
spec:
  components:
  - podSetInfos:
    - annotations:
        kueue.x-k8s.io/workload: appwrapper-sample-f93cc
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
        completionMode: Indexed
        completions: 3
        template:
          spec:
            containers:
            - command:
              - sleep
              - infinity
              image: busybox
              name: main
              resources:
                requests:
                  cpu: 100m
            restartPolicy: Never
status:
  attempts:
  - number: 1
    runningAt: '2027-01-02T10:37:21Z'
    startedAt: '2027-01-02T10:37:21Z'
  clock:
    pod: 351186a8-9bcc-4ccc-a778-b85fb3ea4e25
    since: '2027-01-02T10:37:48Z'
  componentStatus:
  - apiVersion: batch/v1
    baseline: {}
    conditions:
    - lastTransitionTime: '2027-01-02T10:37:21Z'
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
    uid: f599b39d-3da3-483e-8601-b8f6f8ef944d
  conditions:
  - lastTransitionTime: '2027-01-02T10:37:21Z'
    message: ''
    reason: Resuming
    status: 'True'
    type: QuotaReserved
  - lastTransitionTime: '2027-01-02T10:37:48Z'
    message: ''
    reason: SufficientPodsReady
    status: 'True'
    type: Ready
  - lastTransitionTime: '2027-01-02T10:37:21Z'
    message: ''
    reason: Resuming
    status: 'True'
    type: ResourcesDeployed
  - lastTransitionTime: '2027-01-02T10:37:48Z'
    message: ''
    reason: SufficientPodsReady
    status: 'True'
    type: PodsReady
  - lastTransitionTime: '2027-01-02T10:37:21Z'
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
  resettingCount: 0
  secondsRun: 16
  usage:
    began: '2027-01-02T10:37:21Z'
    holding:
      cpu: 100m
    resourceSeconds: {}
    since: '2027-01-02T10:37:21Z'
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/ownerName: sample
    workload.codeflare.dev.appwrapper/podRequests: '[{"cpu":"100m"}]'
  creationTimestamp: '2027-01-02T10:37:20Z'
  finalizers:
  - workload.codeflare.dev/finalizer
  - kueue.x-k8s.io/resource-in-use
  generation: 1
  labels:
    kueue.x-k8s.io/job-uid: f368fc25-983d-4177-8467-b5948c063cbe
    workload.codeflare.dev/user: admin
  name: appwrapper-sample-f93cc
  namespace: sample
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: f368fc25-983d-4177-8467-b5948c063cbe
  resourceVersion: '1567'
  uid: 9014a39f-8dfc-4139-b7ca-fcbfb5fd897d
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
          - sleep
          - infinity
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
        cpu: 100m
  conditions:
  - lastTransitionTime: '2027-01-02T10:37:20Z'
    message: Quota reserved in ClusterQueue cluster-queue
    observedGeneration: 1
    reason: QuotaReserved
    status: 'True'
    type: QuotaReserved
  - lastTransitionTime: '2027-01-02T10:37:20Z'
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
    workload.codeflare.dev.appwrapper/ownerUID: f368fc25-983d-4177-8467-b5948c063cbe
  creationTimestamp: '2027-01-02T10:37:21Z'
  finalizers:
  - workload.codeflare.dev/verdict
  generation: 1
  labels:
    workload.codeflare.dev/appwrapper: sample
  name: sample
  namespace: sample
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: f368fc25-983d-4177-8467-b5948c063cbe
  resourceVersion: '2321'
  uid: f599b39d-3da3-483e-8601-b8f6f8ef944d
spec:
  backoffLimit: 6
  completionMode: Indexed
  completions: 3
  manualSelector: false
  parallelism: 1
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - status: 'True'
        type: DisruptionTarget
  podReplacementPolicy: Failed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: f599b39d-3da3-483e-8601-b8f6f8ef944d
  suspend: false
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/workload: appwrapper-sample-f93cc
        workload.codeflare.dev.appwrapper/attempt: '1'
        workload.codeflare.dev.appwrapper/injectedKeys: kueue.x-k8s.io/cluster-queue-name,kueue.x-k8s.io/local-queue-name,kueue.x-k8s.io/podset,kueue.x-k8s.io/workload,workload.codeflare.dev.appwrapper/attempt,workload.codeflare.dev.appwrapper/component,workload.codeflare.dev.appwrapper/previousEnd,workload.codeflare.dev/appwrapper
        workload.codeflare.dev.appwrapper/previousEnd: ''
      finalizers:
      - workload.codeflare.dev/verdict
      labels:
        batch.kubernetes.io/controller-uid: f599b39d-3da3-483e-8601-b8f6f8ef944d
        batch.kubernetes.io/job-name: sample
        controller-uid: f599b39d-3da3-483e-8601-b8f6f8ef944d
        job-name: sample
        kueue.x-k8s.io/cluster-queue-name: cluster-queue
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: sample-0
        workload.codeflare.dev.appwrapper/component: f368fc25-983d-4177-8467-b5948c063cbe.0
        workload.codeflare.dev/appwrapper: sample
    spec:
      containers:
      - command:
        - sleep
        - infinity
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
          requests:
            cpu: 100m
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
      dnsPolicy: ClusterFirst
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  active: 1
  completedIndexes: '0'
  failed: 1
  ready: 1
  startTime: '2027-01-02T10:37:21Z'
  succeeded: 1
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    batch.kubernetes.io/job-completion-index: '0'
    kueue.x-k8s.io/workload: appwrapper-sample-f93cc
    workload.codeflare.dev.appwrapper/attempt: '1'
    workload.codeflare.dev.appwrapper/injectedKeys: kueue.x-k8s.io/cluster-queue-name,kueue.x-k8s.io/local-queue-name,kueue.x-k8s.io/podset,kueue.x-k8s.io/workload,workload.codeflare.dev.appwrapper/attempt,workload.codeflare.dev.appwrapper/component,workload.codeflare.dev.appwrapper/previousEnd,workload.codeflare.dev/appwrapper
    workload.codeflare.dev.appwrapper/previousEnd: ''
  creationTimestamp: '2027-01-02T10:37:21Z'
  generateName: sample-0-
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: f599b39d-3da3-483e-8601-b8f6f8ef944d
    batch.kubernetes.io/job-completion-index: '0'
    batch.kubernetes.io/job-name: sample
    controller-uid: f599b39d-3da3-483e-8601-b8f6f8ef944d
    job-name: sample
    kueue.x-k8s.io/cluster-queue-name: cluster-queue
    kueue.x-k8s.io/local-queue-name: user-queue
    kueue.x-k8s.io/podset: sample-0
    workload.codeflare.dev.appwrapper/component: f368fc25-983d-4177-8467-b5948c063cbe.0
    workload.codeflare.dev/appwrapper: sample
  name: sample-0-gdsld
  namespace: sample
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: sample
    uid: f599b39d-3da3-483e-8601-b8f6f8ef944d
  resourceVersion: '1954'
  uid: 2144d412-39e6-479c-9ae5-b8b00d193fc8
spec:
  containers:
  - command:
    - sleep
    - infinity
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
      requests:
        cpu: 100m
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-8bfhn
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: sample-0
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
  - name: kube-api-access-8bfhn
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
    lastTransitionTime: '2027-01-02T10:37:21Z'
    status: 'True'
    type: PodScheduled
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T10:37:21Z'
    status: 'True'
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T10:37:21Z'
    status: 'True'
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T10:37:21Z'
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
        startedAt: '2027-01-02T10:37:21Z'
  observedGeneration: 1
  phase: Succeeded
  qosClass: Burstable
  startTime: '2027-01-02T10:37:21Z'
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    batch.kubernetes.io/job-completion-index: '1'
    kueue.x-k8s.io/workload: appwrapper-sample-f93cc
    workload.codeflare.dev.appwrapper/attempt: '1'
    workload.codeflare.dev.appwrapper/injectedKeys: kueue.x-k8s.io/cluster-queue-name,kueue.x-k8s.io/local-queue-name,kueue.x-k8s.io/podset,kueue.x-k8s.io/workload,workload.codeflare.dev.appwrapper/attempt,workload.codeflare.dev.appwrapper/component,workload.codeflare.dev.appwrapper/previousEnd,workload.codeflare.dev/appwrapper
    workload.codeflare.dev.appwrapper/previousEnd: ''
  creationTimestamp: '2027-01-02T10:37:48Z'
  finalizers:
  - workload.codeflare.dev/verdict
  - batch.kubernetes.io/job-tracking
  generateName: sample-1-
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: f599b39d-3da3-483e-8601-b8f6f8ef944d
    batch.kubernetes.io/job-completion-index: '1'
    batch.kubernetes.io/job-name: sample
    controller-uid: f599b39d-3da3-483e-8601-b8f6f8ef944d
    job-name: sample
    kueue.x-k8s.io/cluster-queue-name: cluster-queue
    kueue.x-k8s.io/local-queue-name: user-queue
    kueue.x-k8s.io/podset: sample-0
    workload.codeflare.dev.appwrapper/component: f368fc25-983d-4177-8467-b5948c063cbe.0
    workload.codeflare.dev/appwrapper: sample
  name: sample-1-t8w5x
  namespace: sample
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: sample
    uid: f599b39d-3da3-483e-8601-b8f6f8ef944d
  resourceVersion: '2318'
  uid: 351186a8-9bcc-4ccc-a778-b85fb3ea4e25
spec:
  containers:
  - command:
    - sleep
    - infinity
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
      requests:
        cpu: 100m
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-fm29c
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: sample-1
  nodeName: node-0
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
  - name: kube-api-access-fm29c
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
    lastTransitionTime: '2027-01-02T10:37:48Z'
    status: 'True'
    type: PodScheduled
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T10:37:48Z'
    status: 'True'
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T10:37:48Z'
    status: 'True'
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T10:37:48Z'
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
        startedAt: '2027-01-02T10:37:48Z'
  observedGeneration: 1
  phase: Running
  qosClass: Burstable
  startTime: '2027-01-02T10:37:48Z'
