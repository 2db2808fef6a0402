# A Job whose pod template comes from a shared PodTemplate. The operator must be in external mode.
apiVersion: v1
kind: PodTemplate
metadata:
  name: small-worker
template:
  spec:
    restartPolicy: Never
    containers:
    - name: main
      image: busybox
      command: [sh, -c, "sleep 1"]
      resources:
        requests: {cpu: 250m}
---
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  name: shared-shape
  labels:
    kueue.x-k8s.io/queue-name: user-queue
spec:
  components:
  - podSets:
    - path: template.spec.template
      annotations:
        workload.codeflare.dev.appwrapper/podTemplateRef: small-worker
    template:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: shared-shape
      spec:
        parallelism: 3
        completions: 3
