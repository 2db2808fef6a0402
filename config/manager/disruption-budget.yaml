# The webhooks fail closed, so a node drain must leave one replica serving.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: appwrapper-controller-manager
  namespace: appwrapper-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: appwrapper
      control-plane: controller-manager
