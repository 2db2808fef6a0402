# Plain manifests, as input for `kueue-appwrapper wrap`: a training Job, the Service by which its
# pods find each other, a volume for checkpoints, and a dashboard that never finishes.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  parallelism: 2
  completions: 2
  template:
    spec:
      subdomain: train
      restartPolicy: Never
      containers:
      - name: trainer
        image: busybox
        command: [sh, -c, "sleep 3"]
        resources:
          requests: {cpu: 2, memory: 4Gi}
          limits: {nvidia.com/gpu: 1}
---
apiVersion: v1
kind: Service
metadata:
  name: train
spec:
  clusterIP: None
  selector:
    batch.kubernetes.io/job-name: train
---
# Mount this claim in the pods once your cluster has storage for it. It survives a preemption.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: checkpoints
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dashboard
spec:
  selector:
    matchLabels: {app: dashboard}
  template:
    metadata:
      labels: {app: dashboard}
    spec:
      containers:
      - name: dashboard
        image: busybox
        command: [sh, -c, "sleep infinity"]
        resources:
          requests: {cpu: 250m, memory: 256Mi}
