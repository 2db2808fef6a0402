# An AppWrapper that has recorded a deleted element of an array, in format version 4. Never edit this file.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  annotations:
    workload.codeflare.dev.appwrapper/afterAny: trial
  creationTimestamp: '2027-01-02T10:37:30Z'
  generation: 1
  labels:
    kueue.x-k8s.io/queue-name: user-queue
    workload.codeflare.dev/user: admin
    workload.codeflare.dev/userid: admin
  name: report
  namespace: sample
  resourceVersion: '1864'
  uid: 7ba1caff-9c58-47a1-9f1c-8d4297edb4eb
spec:
  components:
  - template:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: report
      spec:
        backoffLimit: 0
        template:
          spec:
            containers:
            - command:
              - sleep
              - '1'
              image: busybox
              name: main
              resources:
                requests:
                  cpu: '0.1'
              volumeMounts:
              - mountPath: /dev/shm
                name: shm
            restartPolicy: Never
            volumes:
            - emptyDir:
                medium: Memory
              name: shm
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
  - lastTransitionTime: '2027-01-02T10:37:30Z'
    message: it waits for trial to end
    reason: AwaitingDependency
    status: 'False'
    type: QuotaReserved
  - lastTransitionTime: '2027-01-02T10:37:30Z'
    message: it waits for trial to end
    reason: AwaitingDependency
    status: 'False'
    type: Ready
  - lastTransitionTime: '2027-01-02T10:37:30Z'
    message: it waits for trial to end
    reason: AwaitingDependency
    status: 'True'
    type: Reconciling
  elementsMet:
    trial: '0'
  observedGeneration: 1
  phase: Suspended
  resettingCount: 0
