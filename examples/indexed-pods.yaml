# Four indexed pods, sweep-0 to sweep-3, which the operator creates from one PodTemplate.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  name: sweep
  labels:
    kueue.x-k8s.io/queue-name: user-queue
spec:
  components:
  - podSets:
    - {path: template.template, replicas: 4}
    template:
      apiVersion: v1
      kind: PodTemplate
      metadata:
        name: sweep
      template:
        spec:
          restartPolicy: Never
          containers:
          - name: main
            image: busybox
            command: [sh, -c, "echo trial $APPWRAPPER_POD_INDEX; sleep 1"]
            resources:
              requests: {cpu: 250m}
