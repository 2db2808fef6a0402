# A Job of two pods that starts only when the queue has room for both.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  name: hello
  labels:
    kueue.x-k8s.io/queue-name: user-queue
spec:
  components:
  - template:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: hello
      spec:
        parallelism: 2
        completions: 2
        template:
          spec:
            restartPolicy: Never
            containers:
            - name: main
              image: busybox
              command: [sh, -c, "echo hello; sleep 3"]
              resources:
                requests: {cpu: 500m, memory: 64Mi}
