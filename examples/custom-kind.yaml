# A kind that the operator does not know, with its pod set and its conditions declared here.
# The kind is made up, so you can validate this example but not run it.
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  name: simulation
  labels:
    kueue.x-k8s.io/queue-name: user-queue
spec:
  components:
  - annotations:
      workload.codeflare.dev.appwrapper/successCondition: jsonpath={.status.phase}=Done
      workload.codeflare.dev.appwrapper/failureCondition: condition=Failed
    podSets:
    - path: template.spec.worker
      annotations:
        workload.codeflare.dev.appwrapper/replicasPath: template.spec.workers
    template:
      apiVersion: example.com/v1
      kind: Simulation
      metadata:
        name: simulation
      spec:
        workers: 8
        worker:
          spec:
            containers:
            - name: solver
              image: example.com/solver
              resources:
                requests: {cpu: 4, memory: 8Gi}
