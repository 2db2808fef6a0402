# What the release before blockedBy stored for the cases of test_reasons.py. Never edit this file.
an image:
  conditions:
  - {type: QuotaReserved, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: ResourcesDeployed, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: PodsReady, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: ImagePullBackOff', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Unhealthy, status: 'False', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: Ready, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: ImagePullBackOff', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Reconciling, status: 'True', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: ImagePullBackOff', lastTransitionTime: '2027-01-15T08:00:00Z'}
  phase: Running
  observedGeneration: 0
  resettingCount: 0
  componentStatus:
  - conditions:
    - {type: ResourcesDeployed, status: Unknown, reason: ComponentCreationInitiated, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
    name: job
    kind: Job
    apiVersion: batch/v1
    podSets:
    - path: template.spec.template
      replicas: 1
      annotations: {workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index}
    uid: component-0-uid
    baseline: {}
  attempts:
  - {number: 1, startedAt: '2027-01-14T08:00:00Z'}
  pods: {running: 0, expected: 1, ready: 0}
  usage:
    began: '2027-01-14T08:00:00Z'
    since: '2027-01-14T08:00:00Z'
    resourceSeconds: {}
    holding: {cpu: '1'}
a Secret:
  conditions:
  - {type: QuotaReserved, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: ResourcesDeployed, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: PodsReady, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: CreateContainerConfigError', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Unhealthy, status: 'False', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: Ready, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: CreateContainerConfigError', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Reconciling, status: 'True', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: CreateContainerConfigError', lastTransitionTime: '2027-01-15T08:00:00Z'}
  phase: Running
  observedGeneration: 0
  resettingCount: 0
  componentStatus:
  - conditions:
    - {type: ResourcesDeployed, status: Unknown, reason: ComponentCreationInitiated, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
    name: job
    kind: Job
    apiVersion: batch/v1
    podSets:
    - path: template.spec.template
      replicas: 1
      annotations: {workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index}
    uid: component-0-uid
    baseline: {}
  attempts:
  - {number: 1, startedAt: '2027-01-14T08:00:00Z'}
  pods: {running: 0, expected: 1, ready: 0}
  usage:
    began: '2027-01-14T08:00:00Z'
    since: '2027-01-14T08:00:00Z'
    resourceSeconds: {}
    holding: {cpu: '1'}
a gate:
  conditions:
  - {type: QuotaReserved, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: ResourcesDeployed, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: PodsReady, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: SchedulingGated', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Unhealthy, status: 'False', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: Ready, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: SchedulingGated', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Reconciling, status: 'True', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: SchedulingGated', lastTransitionTime: '2027-01-15T08:00:00Z'}
  phase: Running
  observedGeneration: 0
  resettingCount: 0
  componentStatus:
  - conditions:
    - {type: ResourcesDeployed, status: Unknown, reason: ComponentCreationInitiated, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
    name: job
    kind: Job
    apiVersion: batch/v1
    podSets:
    - path: template.spec.template
      replicas: 1
      annotations: {workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index}
    uid: component-0-uid
    baseline: {}
  attempts:
  - {number: 1, startedAt: '2027-01-14T08:00:00Z'}
  pods: {running: 0, expected: 1, ready: 0}
  usage:
    began: '2027-01-14T08:00:00Z'
    since: '2027-01-14T08:00:00Z'
    resourceSeconds: {}
    holding: {cpu: '1'}
a crash loop:
  conditions:
  - {type: QuotaReserved, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: ResourcesDeployed, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: PodsReady, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: CrashLoopBackOff with exit code 4', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Unhealthy, status: 'False', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: Ready, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: CrashLoopBackOff with exit code 4', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Reconciling, status: 'True', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: CrashLoopBackOff with exit code 4', lastTransitionTime: '2027-01-15T08:00:00Z'}
  phase: Running
  observedGeneration: 0
  resettingCount: 0
  componentStatus:
  - conditions:
    - {type: ResourcesDeployed, status: Unknown, reason: ComponentCreationInitiated, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
    name: job
    kind: Job
    apiVersion: batch/v1
    podSets:
    - path: template.spec.template
      replicas: 1
      annotations: {workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index}
    uid: component-0-uid
    baseline: {}
  attempts:
  - {number: 1, startedAt: '2027-01-14T08:00:00Z'}
  pods: {running: 0, expected: 1, ready: 0}
  usage:
    began: '2027-01-14T08:00:00Z'
    since: '2027-01-14T08:00:00Z'
    resourceSeconds: {}
    holding: {cpu: '1'}
a crash loop to the end:
  conditions:
  - {type: QuotaReserved, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: ResourcesDeployed, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: PodsReady, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: CrashLoopBackOff with exit code 4', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Unhealthy, status: 'True', reason: InsufficientPodsReady, message: 'after the warm-up grace period of 5m, 0 of 1 pods are running; pod pod, container main: CrashLoopBackOff with exit code 4;
      no retry is left (retryLimit is 0)', lastTransitionTime: '2027-01-15T10:30:00Z'}
  - {type: Ready, status: 'False', reason: InsufficientPodsReady, message: 'after the warm-up grace period of 5m, 0 of 1 pods are running; pod pod, container main: CrashLoopBackOff with exit code 4; no
      retry is left (retryLimit is 0)', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: DeletingResources, status: 'True', reason: DeletionInitiated, message: '', lastTransitionTime: '2027-01-15T10:30:00Z'}
  - {type: Stalled, status: 'True', reason: InsufficientPodsReady, message: 'after the warm-up grace period of 5m, 0 of 1 pods are running; pod pod, container main: CrashLoopBackOff with exit code 4; no
      retry is left (retryLimit is 0)', lastTransitionTime: '2027-01-15T10:30:00Z'}
  - {type: Failed, status: 'True', reason: InsufficientPodsReady, message: 'after the warm-up grace period of 5m, 0 of 1 pods are running; pod pod, container main: CrashLoopBackOff with exit code 4; no
      retry is left (retryLimit is 0)', lastTransitionTime: '2027-01-15T10:30:00Z'}
  phase: Failed
  observedGeneration: 0
  resettingCount: 0
  componentStatus:
  - conditions:
    - {type: ResourcesDeployed, status: Unknown, reason: ComponentCreationInitiated, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
    name: job
    kind: Job
    apiVersion: batch/v1
    podSets:
    - path: template.spec.template
      replicas: 1
      annotations: {workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index}
    uid: component-0-uid
    baseline: {}
  attempts:
  - number: 1
    startedAt: '2027-01-14T08:00:00Z'
    endedAt: '2027-01-15T10:30:00Z'
    reason: InsufficientPodsReady
    message: 'after the warm-up grace period of 5m, 0 of 1 pods are running; pod pod, container main: CrashLoopBackOff with exit code 4; no retry is left (retryLimit is 0)'
    failedPod: {name: pod, container: main, exitCode: 4, reason: CrashLoopBackOff}
  usage:
    began: '2027-01-14T08:00:00Z'
    since: '2027-01-14T08:00:00Z'
    resourceSeconds: {}
    holding: {cpu: '1'}
  finishedAt: '2027-01-15T10:30:00Z'
no node:
  conditions:
  - {type: QuotaReserved, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: ResourcesDeployed, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: PodsReady, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: Unschedulable', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Unhealthy, status: 'False', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: Ready, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: Unschedulable', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Reconciling, status: 'True', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: Unschedulable', lastTransitionTime: '2027-01-15T08:00:00Z'}
  phase: Running
  observedGeneration: 0
  resettingCount: 0
  componentStatus:
  - conditions:
    - {type: ResourcesDeployed, status: Unknown, reason: ComponentCreationInitiated, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
    name: job
    kind: Job
    apiVersion: batch/v1
    podSets:
    - path: template.spec.template
      replicas: 1
      annotations: {workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index}
    uid: component-0-uid
    baseline: {}
  attempts:
  - {number: 1, startedAt: '2027-01-14T08:00:00Z'}
  pods: {running: 0, expected: 1, ready: 0}
  usage:
    began: '2027-01-14T08:00:00Z'
    since: '2027-01-14T08:00:00Z'
    resourceSeconds: {}
    holding: {cpu: '1'}
a claim:
  conditions:
  - {type: QuotaReserved, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: ResourcesDeployed, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: PodsReady, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: Unschedulable (persistentvolumeclaim "c" not found)', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Unhealthy, status: 'False', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: Ready, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: Unschedulable (persistentvolumeclaim "c" not found)', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Reconciling, status: 'True', reason: InsufficientPodsReady, message: '0 of 1 pods are running; pod pod, container main: Unschedulable (persistentvolumeclaim "c" not found)', lastTransitionTime: '2027-01-15T08:00:00Z'}
  phase: Running
  observedGeneration: 0
  resettingCount: 0
  componentStatus:
  - conditions:
    - {type: ResourcesDeployed, status: Unknown, reason: ComponentCreationInitiated, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
    name: job
    kind: Job
    apiVersion: batch/v1
    podSets:
    - path: template.spec.template
      replicas: 1
      annotations: {workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index}
    uid: component-0-uid
    baseline: {}
  attempts:
  - {number: 1, startedAt: '2027-01-14T08:00:00Z'}
  pods: {running: 0, expected: 1, ready: 0}
  usage:
    began: '2027-01-14T08:00:00Z'
    since: '2027-01-14T08:00:00Z'
    resourceSeconds: {}
    holding: {cpu: '1'}
a gang:
  conditions:
  - {type: QuotaReserved, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: ResourcesDeployed, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: PodsReady, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; gang w-gang-44477 has 0 of 1 pods bound; pod pod, container main: Unschedulable (0/2 nodes are available)',
    lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Unhealthy, status: 'False', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: Ready, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; gang w-gang-44477 has 0 of 1 pods bound; pod pod, container main: Unschedulable (0/2 nodes are available)',
    lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Reconciling, status: 'True', reason: InsufficientPodsReady, message: '0 of 1 pods are running; gang w-gang-44477 has 0 of 1 pods bound; pod pod, container main: Unschedulable (0/2 nodes are available)',
    lastTransitionTime: '2027-01-15T08:00:00Z'}
  phase: Running
  observedGeneration: 0
  resettingCount: 0
  componentStatus:
  - conditions:
    - {type: ResourcesDeployed, status: Unknown, reason: ComponentCreationInitiated, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
    name: job
    kind: Job
    apiVersion: batch/v1
    podSets:
    - path: template.spec.template
      replicas: 1
      annotations: {workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index}
    uid: component-0-uid
    baseline: {}
  attempts:
  - {number: 1, startedAt: '2027-01-14T08:00:00Z'}
  pods: {running: 0, expected: 1, ready: 0}
  podGroup: {name: w-gang-44477, scheduler: volcano, minMember: 1}
  usage:
    began: '2027-01-14T08:00:00Z'
    since: '2027-01-14T08:00:00Z'
    resourceSeconds: {}
    holding: {cpu: '1'}
  warnings: ['pods of Job job are in no group and not in gang w-gang-44477, because another operator overwrote scheduling.k8s.io/group-name: set podGroup to none on that component']
a gang's queue:
  conditions:
  - {type: QuotaReserved, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: ResourcesDeployed, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: PodsReady, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; gang w-gang-44477 has 0 of 1 pods bound, because queue q is Closed; pod pod, container main: Unschedulable
      (0/2 nodes are available)', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Unhealthy, status: 'False', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: Ready, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; gang w-gang-44477 has 0 of 1 pods bound, because queue q is Closed; pod pod, container main: Unschedulable
      (0/2 nodes are available)', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Reconciling, status: 'True', reason: InsufficientPodsReady, message: '0 of 1 pods are running; gang w-gang-44477 has 0 of 1 pods bound, because queue q is Closed; pod pod, container main: Unschedulable
      (0/2 nodes are available)', lastTransitionTime: '2027-01-15T08:00:00Z'}
  phase: Running
  observedGeneration: 0
  resettingCount: 0
  componentStatus:
  - conditions:
    - {type: ResourcesDeployed, status: Unknown, reason: ComponentCreationInitiated, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
    name: job
    kind: Job
    apiVersion: batch/v1
    podSets:
    - path: template.spec.template
      replicas: 1
      annotations: {workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index}
    uid: component-0-uid
    baseline: {}
  attempts:
  - {number: 1, startedAt: '2027-01-14T08:00:00Z'}
  pods: {running: 0, expected: 1, ready: 0}
  podGroup: {name: w-gang-44477, scheduler: volcano, minMember: 1}
  usage:
    began: '2027-01-14T08:00:00Z'
    since: '2027-01-14T08:00:00Z'
    resourceSeconds: {}
    holding: {cpu: '1'}
  warnings: ['pods of Job job are in no group and not in gang w-gang-44477, because another operator overwrote scheduling.k8s.io/group-name: set podGroup to none on that component']
a component's own gang:
  conditions:
  - {type: QuotaReserved, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: ResourcesDeployed, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: PodsReady, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; Job job waits for its own PodGroup g, which is Pending', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Unhealthy, status: 'False', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: Ready, status: 'False', reason: InsufficientPodsReady, message: '0 of 1 pods are running; Job job waits for its own PodGroup g, which is Pending', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Reconciling, status: 'True', reason: InsufficientPodsReady, message: '0 of 1 pods are running; Job job waits for its own PodGroup g, which is Pending', lastTransitionTime: '2027-01-15T08:00:00Z'}
  phase: Running
  observedGeneration: 0
  resettingCount: 0
  componentStatus:
  - conditions:
    - {type: ResourcesDeployed, status: Unknown, reason: ComponentCreationInitiated, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
    name: job
    kind: Job
    apiVersion: batch/v1
    podSets:
    - path: template.spec.template
      replicas: 1
      annotations: {workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index}
    uid: component-0-uid
    baseline: {}
  attempts:
  - {number: 1, startedAt: '2027-01-14T08:00:00Z'}
  pods: {running: 0, expected: 1, ready: 0}
  usage:
    began: '2027-01-14T08:00:00Z'
    since: '2027-01-14T08:00:00Z'
    resourceSeconds: {}
    holding: {cpu: '1'}
a finalizer:
  conditions:
  - {type: QuotaReserved, status: 'True', reason: Suspending, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: ResourcesDeployed, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: PodsReady, status: 'True', reason: SufficientPodsReady, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: Unhealthy, status: 'False', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: DeletingResources, status: 'True', reason: DeletionInitiated, message: 'waiting for the removal of Pod pod on node node (held by finalizer a.io/keep), Job job', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Ready, status: 'False', reason: Suspending, message: '', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Reconciling, status: 'True', reason: Suspending, message: '', lastTransitionTime: '2027-01-15T08:00:00Z'}
  phase: Suspending
  observedGeneration: 0
  resettingCount: 0
  componentStatus:
  - conditions:
    - {type: ResourcesDeployed, status: Unknown, reason: ComponentCreationInitiated, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
    name: job
    kind: Job
    apiVersion: batch/v1
    podSets:
    - path: template.spec.template
      replicas: 1
      annotations: {workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index}
    uid: component-0-uid
  attempts:
  - {number: 1, startedAt: '2027-01-14T08:00:00Z', endedAt: '2027-01-15T08:00:00Z', reason: Preempted, message: ''}
  usage:
    began: '2027-01-14T08:00:00Z'
    since: '2027-01-14T08:00:00Z'
    resourceSeconds: {}
    holding: {cpu: '1'}
a refused deletion:
  conditions:
  - {type: QuotaReserved, status: 'True', reason: Suspending, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: ResourcesDeployed, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: PodsReady, status: 'True', reason: SufficientPodsReady, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: Unhealthy, status: 'False', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: DeletingResources, status: 'True', reason: DeletionInitiated, message: 'waiting for the removal of Job job (its deletion is refused: no), Pod pod on node node', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Ready, status: 'False', reason: Suspending, message: '', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Reconciling, status: 'True', reason: Suspending, message: '', lastTransitionTime: '2027-01-15T08:00:00Z'}
  phase: Suspending
  observedGeneration: 0
  resettingCount: 0
  componentStatus:
  - conditions:
    - {type: ResourcesDeployed, status: Unknown, reason: ComponentCreationInitiated, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
    name: job
    kind: Job
    apiVersion: batch/v1
    podSets:
    - path: template.spec.template
      replicas: 1
      annotations: {workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index}
    uid: component-0-uid
  attempts:
  - {number: 1, startedAt: '2027-01-14T08:00:00Z', endedAt: '2027-01-15T08:00:00Z', reason: Preempted, message: ''}
  usage:
    began: '2027-01-14T08:00:00Z'
    since: '2027-01-14T08:00:00Z'
    resourceSeconds: {}
    holding: {cpu: '1'}
an unreadable component:
  conditions:
  - {type: QuotaReserved, status: 'True', reason: Suspending, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: ResourcesDeployed, status: 'True', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: PodsReady, status: 'True', reason: SufficientPodsReady, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: Unhealthy, status: 'False', reason: Resuming, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
  - {type: DeletingResources, status: 'True', reason: DeletionInitiated, message: 'waiting for the removal of Job job (it cannot be read: forbidden), Pod pod on node node', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Ready, status: 'False', reason: Suspending, message: '', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Reconciling, status: 'True', reason: Suspending, message: '', lastTransitionTime: '2027-01-15T08:00:00Z'}
  phase: Suspending
  observedGeneration: 0
  resettingCount: 0
  componentStatus:
  - conditions:
    - {type: ResourcesDeployed, status: Unknown, reason: ComponentCreationInitiated, message: '', lastTransitionTime: '2027-01-14T08:00:00Z'}
    name: job
    kind: Job
    apiVersion: batch/v1
    podSets:
    - path: template.spec.template
      replicas: 1
      annotations: {workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index}
    uid: component-0-uid
  attempts:
  - {number: 1, startedAt: '2027-01-14T08:00:00Z', endedAt: '2027-01-15T08:00:00Z', reason: Preempted, message: ''}
  usage:
    began: '2027-01-14T08:00:00Z'
    since: '2027-01-14T08:00:00Z'
    resourceSeconds: {}
    holding: {cpu: '1'}
a dependency:
  conditions:
  - {type: Unhealthy, status: 'True', reason: DependencyFailed, message: 'it was to run after first, and that has failed', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Ready, status: 'False', reason: DependencyFailed, message: 'it was to run after first, and that has failed', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Stalled, status: 'True', reason: DependencyFailed, message: 'it was to run after first, and that has failed', lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Failed, status: 'True', reason: DependencyFailed, message: 'it was to run after first, and that has failed', lastTransitionTime: '2027-01-15T08:00:00Z'}
  phase: Failed
  observedGeneration: 0
  resettingCount: 0
  componentStatus:
  - conditions: []
    name: ''
    kind: ''
    apiVersion: ''
    podSets:
    - path: template.spec.template
      replicas: 1
      annotations: {workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index}
  finishedAt: '2027-01-15T08:00:00Z'
the execution time:
  conditions:
  - {type: QuotaReserved, status: 'False', reason: Deactivated, message: The workload is deactivated due to exceeding the maximum execution time; `kubectl appwrapper resume` queues it again, lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Ready, status: 'False', reason: Deactivated, message: The workload is deactivated due to exceeding the maximum execution time; `kubectl appwrapper resume` queues it again, lastTransitionTime: '2027-01-15T08:00:00Z'}
  - {type: Reconciling, status: 'True', reason: Deactivated, message: The workload is deactivated due to exceeding the maximum execution time; `kubectl appwrapper resume` queues it again, lastTransitionTime: '2027-01-15T08:00:00Z'}
  phase: Suspended
  observedGeneration: 0
  resettingCount: 0
  componentStatus:
  - conditions: []
    name: ''
    kind: ''
    apiVersion: ''
    podSets:
    - path: template.spec.template
      replicas: 1
      annotations: {workload.codeflare.dev.appwrapper/tas-pod-index-label: batch.kubernetes.io/job-completion-index}
