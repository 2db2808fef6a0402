apiVersion: apps/v1
kind: Deployment
metadata:
  name: appwrapper-controller-manager
  namespace: appwrapper-system
  labels:
    app.kubernetes.io/name: appwrapper
    control-plane: controller-manager
spec:
  replicas: 2
  selector:
    matchLabels:
      control-plane: controller-manager
  template:
    metadata:
      labels:
        app.kubernetes.io/name: appwrapper
        control-plane: controller-manager
    spec:
      serviceAccountName: appwrapper-controller-manager
      terminationGracePeriodSeconds: 20
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            control-plane: controller-manager
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: manager
        image: kueue-appwrapper
        # As in the image: a SIGTERM that comes while Python is starting waits for our handler.
        command: [env, --block-signal=TERM, python, -m, kueue_appwrapper]
        args: [run, --leader-elect, "--webhook-bind-address=:9443"]
        env:
        - name: NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        ports:
        - {name: webhook-server, containerPort: 9443, protocol: TCP}
        - {name: metrics, containerPort: 8443, protocol: TCP}
        - {name: health, containerPort: 8081, protocol: TCP}
        # Keeps answering until the webhook Service has dropped this pod.
        lifecycle:
          preStop:
            sleep: {seconds: 3}
        # On a busy node the imports can take longer than the liveness probe would wait.
        startupProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 5
          timeoutSeconds: 5
          failureThreshold: 120
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests: {cpu: 200m, memory: 256Mi}
          limits: {memory: 1Gi}
        securityContext:
          # The UID is left to the image or the platform. The group is set here, because containerd
          # refuses a pod whose own security context has a group and no user.
          runAsGroup: 65532
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
      volumes:
      # In memory, because the serving key passes through it.
      - name: tmp
        emptyDir: {medium: Memory, sizeLimit: 16Mi}
