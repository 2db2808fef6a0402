apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: appwrapper-controller-manager-metrics-monitor
  namespace: appwrapper-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: appwrapper
      control-plane: controller-manager
  endpoints:
  - port: https
    path: /metrics
    scheme: https
    # Keeps the wrappers' namespace label, which the operator's own would otherwise replace.
    honorLabels: true
    authorization:
      credentials: {name: appwrapper-metrics-token, key: token}
    # The certificate is self-signed, and does not name the pod addresses that are scraped.
    tlsConfig:
      insecureSkipVerify: true
