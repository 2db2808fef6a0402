# A pod that always fails. After two attempts, the AppWrapper fails.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  name: doomed
  labels:
    kueue.x-k8s.io/queue-name: user-queue
  annotations:
    workload.codeflare.dev.appwrapper/retryLimit: "1"
    workload.codeflare.dev.appwrapper/retryPausePeriodDuration: 1s
    workload.codeflare.dev.appwrapper/failureGracePeriodDuration: 0s
    # If the pod exited with one of these codes, it would not be retried.
    workload.codeflare.dev.appwrapper/terminalExitCodes: "2,127"
spec:
  components:
  - template:
      apiVersion: v1
      kind: Pod
      metadata:
        name: doomed
      spec:
        restartPolicy: Never
        containers:
        - name: main
          image: busybox
          command: [sh, -c, "sleep 1; exit 3"]
          resources:
            requests: {cpu: 100m}
