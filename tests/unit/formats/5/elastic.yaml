# An elastic Job under its queue's time limit, which waits to grow again, in format version 5. Never edit this file.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  creationTimestamp: '2027-01-02T13:37:14Z'
  finalizers:
  - workload.codeflare.dev/finalizer
  generation: 2
  labels:
    kueue.x-k8s.io/queue-name: user-queue
    workload.codeflare.dev/user: admin
    workload.codeflare.dev/userid: admin
  name: sample
  namespace: test-36cdfde2
  resourceVersion: '491'
  uid: 79ea9f04-fceb-456d-8198-a652b01c1bd9
spec:
  components:
  - podSetInfos:
    - annotations:
        kueue.x-k8s.io/workload: appwrapper-sample-e9f0f
        kueue.x-k8s.io/workload-slice-name: appwrapper-sample-e9f0f
      labels:
        kueue.x-k8s.io/cluster-queue-name: test-36cdfde2
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: sample-0
    template:
      apiVersion: batch/v1
      kind: Job
      metadata:
        annotations:
          kueue.x-k8s.io/elastic-job: 'true'
        name: sample
      spec:
        completions: 9
        parallelism: 1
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
    runningAt: '2027-01-02T13:37:16Z'
    startedAt: '2027-01-02T13:37:15Z'
  clock:
    pod: 81aefbe2-3bc4-4931-95a3-562d58944376
    since: '2027-01-02T13:37:20Z'
  componentStatus:
  - apiVersion: batch/v1
    baseline: {}
    conditions:
    - lastTransitionTime: '2027-01-02T13:37:15Z'
      message: ''
      reason: ComponentCreatedSuccessfully
      status: 'True'
      type: ResourcesDeployed
    fewestPods: 1
    kind: Job
    name: sample
    podSets:
    - annotations:
        workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index
      path: template.spec.template
      replicas: 1
    uid: 531d8194-0908-4f0a-9c8e-2ddcd48594af
  conditions:
  - lastTransitionTime: '2027-01-02T13:37:16Z'
    message: ''
    reason: SufficientPodsReady
    status: 'True'
    type: Ready
  - lastTransitionTime: '2027-01-02T13:37:15Z'
    message: ''
    reason: Resuming
    status: 'True'
    type: QuotaReserved
  - lastTransitionTime: '2027-01-02T13:37:15Z'
    message: ''
    reason: Resuming
    status: 'True'
    type: ResourcesDeployed
  - lastTransitionTime: '2027-01-02T13:37:16Z'
    message: ''
    reason: SufficientPodsReady
    status: 'True'
    type: PodsReady
  - lastTransitionTime: '2027-01-02T13:37:15Z'
    message: ''
    reason: Resuming
    status: 'False'
    type: Unhealthy
  - blockedBy:
    - code: Pending
      kind: Workload
      name: appwrapper-sample-51828
    lastTransitionTime: '2027-01-02T13:37:21Z'
    message: '1 more pod waits for quota: couldn''t assign flavors to pod set sample-0:
      insufficient unused quota for cpu in flavor test-36cdfde2, 1 more needed'
    reason: Pending
    status: 'True'
    type: Resizing
  deployedSince: '2027-01-02T13:37:15Z'
  maxTimeLimitSeconds: 345600
  observedGeneration: 2
  phase: Running
  pods:
    expected: 2
    ready: 2
    running: 2
  resettingCount: 0
  secondsRun: 4
  sizes:
  - component: 0
    fields:
      template.spec.completions: 9
      template.spec.parallelism: 3
    pods:
      template.spec.template: 2
  timeLimitSeconds: 172800
  usage:
    began: '2027-01-02T13:37:15Z'
    flavors:
      test-36cdfde2:
        cpu: '2'
    holding:
      cpu: '2'
    periods:
    - began: '2027-01-02T13:37:15Z'
      ended: '2027-01-02T13:37:18Z'
      queue: user-queue
      resourceSeconds:
        test-36cdfde2:
          cpu: '3'
    queue: user-queue
    resourceSeconds:
      cpu: '3'
    since: '2027-01-02T13:37:18Z'
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  annotations:
    kueue.x-k8s.io/elastic-job: 'true'
    kueue.x-k8s.io/workload-slice-name: appwrapper-sample-e9f0f
    kueue.x-k8s.io/workload-slice-replacement-for: test-36cdfde2/appwrapper-sample-9121f
    workload.codeflare.dev.appwrapper/composition: resized
    workload.codeflare.dev.appwrapper/ownerName: sample
    workload.codeflare.dev.appwrapper/podSetMembers: '{"sample-0":[[0,"template.spec.template"]]}'
  creationTimestamp: '2027-01-02T13:37:21Z'
  finalizers:
  - workload.codeflare.dev/finalizer
  - kueue.x-k8s.io/resource-in-use
  generation: 1
  labels:
    kueue.x-k8s.io/job-uid: 79ea9f04-fceb-456d-8198-a652b01c1bd9
    workload.codeflare.dev/user: admin
  name: appwrapper-sample-51828
  namespace: test-36cdfde2
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 79ea9f04-fceb-456d-8198-a652b01c1bd9
  resourceVersion: '488'
  uid: cb0dea63-7589-4798-9e9f-c28fdc6922ef
spec:
  active: true
  podSets:
  - count: 3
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
  priority: 0
  queueName: user-queue
status:
  conditions:
  - lastTransitionTime: '2027-01-02T13:37:21Z'
    message: 'couldn''t assign flavors to pod set sample-0: insufficient unused quota
      for cpu in flavor test-36cdfde2, 1 more needed'
    observedGeneration: 1
    reason: Pending
    status: 'False'
    type: QuotaReserved
  resourceRequests:
  - name: sample-0
    resources:
      cpu: '3'
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  annotations:
    kueue.x-k8s.io/elastic-job: 'true'
    kueue.x-k8s.io/workload-slice-name: appwrapper-sample-e9f0f
    kueue.x-k8s.io/workload-slice-replacement-for: test-36cdfde2/appwrapper-sample-e9f0f
    workload.codeflare.dev.appwrapper/composition: resized
    workload.codeflare.dev.appwrapper/ownerName: sample
    workload.codeflare.dev.appwrapper/podSetMembers: '{"sample-0":[[0,"template.spec.template"]]}'
  creationTimestamp: '2027-01-02T13:37:18Z'
  finalizers:
  - workload.codeflare.dev/finalizer
  - kueue.x-k8s.io/resource-in-use
  generation: 1
  labels:
    kueue.x-k8s.io/job-uid: 79ea9f04-fceb-456d-8198-a652b01c1bd9
    workload.codeflare.dev/user: admin
  name: appwrapper-sample-9121f
  namespace: test-36cdfde2
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 79ea9f04-fceb-456d-8198-a652b01c1bd9
  resourceVersion: '477'
  uid: 1b22b2f5-d578-49b7-8db7-4bc7f23fb895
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
          - serve
          image: busybox
          name: main
          resources:
            requests:
              cpu: '1'
        restartPolicy: Never
  priority: 0
  queueName: user-queue
status:
  admission:
    clusterQueue: test-36cdfde2
    podSetAssignments:
    - count: 2
      flavors:
        cpu: test-36cdfde2
      name: sample-0
      resourceUsage:
        cpu: '2'
  conditions:
  - lastTransitionTime: '2027-01-02T13:37:18Z'
    message: Quota reserved in ClusterQueue test-36cdfde2
    observedGeneration: 1
    reason: QuotaReserved
    status: 'True'
    type: QuotaReserved
  - lastTransitionTime: '2027-01-02T13:37:18Z'
    message: The workload is admitted
    observedGeneration: 1
    reason: Admitted
    status: 'True'
    type: Admitted
  - lastTransitionTime: '2027-01-02T13:37:18Z'
    message: All pods are running or have succeeded
    reason: Started
    status: 'True'
    type: PodsReady
---
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    kueue.x-k8s.io/elastic-job: 'true'
    workload.codeflare.dev.appwrapper/ownerUID: 79ea9f04-fceb-456d-8198-a652b01c1bd9
  creationTimestamp: '2027-01-02T13:37:15Z'
  finalizers:
  - workload.codeflare.dev/verdict
  generation: 3
  labels:
    workload.codeflare.dev/appwrapper: sample
  name: sample
  namespace: test-36cdfde2
  ownerReferences:
  - apiVersion: workload.codeflare.dev/v1beta2
    blockOwnerDeletion: true
    controller: true
    kind: AppWrapper
    name: sample
    uid: 79ea9f04-fceb-456d-8198-a652b01c1bd9
  resourceVersion: '484'
  uid: 531d8194-0908-4f0a-9c8e-2ddcd48594af
spec:
  backoffLimit: 6
  completionMode: NonIndexed
  completions: 9
  manualSelector: false
  parallelism: 3
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - status: 'True'
        type: DisruptionTarget
  podReplacementPolicy: Failed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 531d8194-0908-4f0a-9c8e-2ddcd48594af
  suspend: false
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/workload: appwrapper-sample-e9f0f
        kueue.x-k8s.io/workload-slice-name: appwrapper-sample-e9f0f
        workload.codeflare.dev.appwrapper/attempt: '1'
        workload.codeflare.dev.appwrapper/injectedKeys: kueue.x-k8s.io/cluster-queue-name,kueue.x-k8s.io/local-queue-name,kueue.x-k8s.io/podset,kueue.x-k8s.io/workload,kueue.x-k8s.io/workload-slice-name,workload.codeflare.dev.appwrapper/attempt,workload.codeflare.dev.appwrapper/component,workload.codeflare.dev.appwrapper/previousEnd,workload.codeflare.dev.appwrapper/stopLimit,workload.codeflare.dev/appwrapper
        workload.codeflare.dev.appwrapper/previousEnd: ''
        workload.codeflare.dev.appwrapper/stopLimit: '600'
      finalizers:
      - workload.codeflare.dev/verdict
      labels:
        batch.kubernetes.io/controller-uid: 531d8194-0908-4f0a-9c8e-2ddcd48594af
        batch.kubernetes.io/job-name: sample
        controller-uid: 531d8194-0908-4f0a-9c8e-2ddcd48594af
        job-name: sample
        kueue.x-k8s.io/cluster-queue-name: test-36cdfde2
        kueue.x-k8s.io/local-queue-name: user-queue
        kueue.x-k8s.io/podset: sample-0
        workload.codeflare.dev.appwrapper/component: 79ea9f04-fceb-456d-8198-a652b01c1bd9.0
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
            cpu: '1'
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
      dnsPolicy: ClusterFirst
      restartPolicy: Never
      schedulerName: default-scheduler
      schedulingGates:
      - name: kueue.x-k8s.io/elastic-job
      securityContext: {}
      terminationGracePeriodSeconds: 30
status:
  active: 3
  ready: 2
  startTime: '2027-01-02T13:37:15Z'
  terminating: 0
  uncountedTerminatedPods: {}
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kueue.x-k8s.io/workload: appwrapper-sample-e9f0f
    kueue.x-k8s.io/workload-slice-name: appwrapper-sample-e9f0f
    workload.codeflare.dev.appwrapper/attempt: '1'
    workload.codeflare.dev.appwrapper/injectedKeys: kueue.x-k8s.io/cluster-queue-name,kueue.x-k8s.io/local-queue-name,kueue.x-k8s.io/podset,kueue.x-k8s.io/workload,kueue.x-k8s.io/workload-slice-name,workload.codeflare.dev.appwrapper/attempt,workload.codeflare.dev.appwrapper/component,workload.codeflare.dev.appwrapper/previousEnd,workload.codeflare.dev.appwrapper/stopLimit,workload.codeflare.dev/appwrapper
    workload.codeflare.dev.appwrapper/previousEnd: ''
    workload.codeflare.dev.appwrapper/stopLimit: '600'
    workload.codeflare.dev.appwrapper/ungatedAt: '2027-01-02T13:37:18Z'
  creationTimestamp: '2027-01-02T13:37:18Z'
  finalizers:
  - workload.codeflare.dev/verdict
  - batch.kubernetes.io/job-tracking
  generateName: sample-
  generation: 2
  labels:
    batch.kubernetes.io/controller-uid: 531d8194-0908-4f0a-9c8e-2ddcd48594af
    batch.kubernetes.io/job-name: sample
    controller-uid: 531d8194-0908-4f0a-9c8e-2ddcd48594af
    job-name: sample
    kueue.x-k8s.io/cluster-queue-name: test-36cdfde2
    kueue.x-k8s.io/local-queue-name: user-queue
    kueue.x-k8s.io/podset: sample-0
    workload.codeflare.dev.appwrapper/component: 79ea9f04-fceb-456d-8198-a652b01c1bd9.0
    workload.codeflare.dev/appwrapper: sample
  name: sample-2mll6
  namespace: test-36cdfde2
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: sample
    uid: 531d8194-0908-4f0a-9c8e-2ddcd48594af
  resourceVersion: '475'
  uid: c3ebafdc-7c7b-4547-97b1-56b253d572de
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
        cpu: '1'
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-gsxs4
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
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
  - name: kube-api-access-gsxs4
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
    lastTransitionTime: '2027-01-02T13:37:18Z'
    status: 'True'
    type: PodScheduled
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T13:37:18Z'
    status: 'True'
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T13:37:18Z'
    status: 'True'
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T13:37:18Z'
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
        startedAt: '2027-01-02T13:37:18Z'
  observedGeneration: 2
  phase: Running
  qosClass: Burstable
  startTime: '2027-01-02T13:37:18Z'
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kueue.x-k8s.io/workload: appwrapper-sample-e9f0f
    kueue.x-k8s.io/workload-slice-name: appwrapper-sample-e9f0f
    workload.codeflare.dev.appwrapper/attempt: '1'
    workload.codeflare.dev.appwrapper/injectedKeys: kueue.x-k8s.io/cluster-queue-name,kueue.x-k8s.io/local-queue-name,kueue.x-k8s.io/podset,kueue.x-k8s.io/workload,kueue.x-k8s.io/workload-slice-name,workload.codeflare.dev.appwrapper/attempt,workload.codeflare.dev.appwrapper/component,workload.codeflare.dev.appwrapper/previousEnd,workload.codeflare.dev.appwrapper/stopLimit,workload.codeflare.dev/appwrapper
    workload.codeflare.dev.appwrapper/previousEnd: ''
    workload.codeflare.dev.appwrapper/stopLimit: '600'
    workload.codeflare.dev.appwrapper/ungatedAt: '2027-01-02T13:37:15Z'
  creationTimestamp: '2027-01-02T13:37:15Z'
  finalizers:
  - workload.codeflare.dev/verdict
  - batch.kubernetes.io/job-tracking
  generateName: sample-
  generation: 2
  labels:
    batch.kubernetes.io/controller-uid: 531d8194-0908-4f0a-9c8e-2ddcd48594af
    batch.kubernetes.io/job-name: sample
    controller-uid: 531d8194-0908-4f0a-9c8e-2ddcd48594af
    job-name: sample
    kueue.x-k8s.io/cluster-queue-name: test-36cdfde2
    kueue.x-k8s.io/local-queue-name: user-queue
    kueue.x-k8s.io/podset: sample-0
    workload.codeflare.dev.appwrapper/component: 79ea9f04-fceb-456d-8198-a652b01c1bd9.0
    workload.codeflare.dev/appwrapper: sample
  name: sample-x8fql
  namespace: test-36cdfde2
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: sample
    uid: 531d8194-0908-4f0a-9c8e-2ddcd48594af
  resourceVersion: '450'
  uid: 81aefbe2-3bc4-4931-95a3-562d58944376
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
        cpu: '1'
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-rv4vk
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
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
  - name: kube-api-access-rv4vk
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
    lastTransitionTime: '2027-01-02T13:37:16Z'
    status: 'True'
    type: PodScheduled
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T13:37:16Z'
    status: 'True'
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T13:37:16Z'
    status: 'True'
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: '2027-01-02T13:37:16Z'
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
        startedAt: '2027-01-02T13:37:16Z'
  observedGeneration: 2
  phase: Running
  qosClass: Burstable
  startTime: '2027-01-02T13:37:16Z'
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    kueue.x-k8s.io/workload: appwrapper-sample-e9f0f
    kueue.x-k8s.io/workload-slice-name: appwrapper-sample-e9f0f
    workload.codeflare.dev.appwrapper/attempt: '1'
    workload.codeflare.dev.appwrapper/injectedKeys: kueue.x-k8s.io/cluster-queue-name,kueue.x-k8s.io/local-queue-name,kueue.x-k8s.io/podset,kueue.x-k8s.io/workload,kueue.x-k8s.io/workload-slice-name,workload.codeflare.dev.appwrapper/attempt,workload.codeflare.dev.appwrapper/component,workload.codeflare.dev.appwrapper/previousEnd,workload.codeflare.dev.appwrapper/stopLimit,workload.codeflare.dev/appwrapper
    workload.codeflare.dev.appwrapper/previousEnd: ''
    workload.codeflare.dev.appwrapper/stopLimit: '600'
  creationTimestamp: '2027-01-02T13:37:20Z'
  finalizers:
  - workload.codeflare.dev/verdict
  - batch.kubernetes.io/job-tracking
  generateName: sample-
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: 531d8194-0908-4f0a-9c8e-2ddcd48594af
    batch.kubernetes.io/job-name: sample
    controller-uid: 531d8194-0908-4f0a-9c8e-2ddcd48594af
    job-name: sample
    kueue.x-k8s.io/cluster-queue-name: test-36cdfde2
    kueue.x-k8s.io/local-queue-name: user-queue
    kueue.x-k8s.io/podset: sample-0
    workload.codeflare.dev.appwrapper/component: 79ea9f04-fceb-456d-8198-a652b01c1bd9.0
    workload.codeflare.dev/appwrapper: sample
  name: sample-z7twr
  namespace: test-36cdfde2
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: sample
    uid: 531d8194-0908-4f0a-9c8e-2ddcd48594af
  resourceVersion: '482'
  uid: ee604c7a-9749-4a34-bfcc-eb6c823a18e5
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
        cpu: '1'
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-4t6bj
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: default-scheduler
  schedulingGates:
  - name: kueue.x-k8s.io/elastic-job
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
  - name: kube-api-access-4t6bj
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
    lastTransitionTime: '2027-01-02T13:37:20Z'
    message: Scheduling is blocked due to non-empty scheduling gates
    reason: SchedulingGated
    status: 'False'
    type: PodScheduled
  phase: Pending
  qosClass: Burstable
