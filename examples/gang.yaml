# A gang: no pod is bound to a node until all three can be. The cluster needs Volcano.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  name: together
  labels:
    kueue.x-k8s.io/queue-name: user-queue
  annotations:
    workload.codeflare.dev.appwrapper/podGroup: volcano
spec:
  components:
  - template:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: together
      spec:
        parallelism: 3
        completions: 3
        template:
          spec:
            restartPolicy: Never
            containers:
            - name: main
              image: busybox
              command: [sh, -c, "sleep 1"]
              resources:
                requests: {cpu: 1}
