# Needs the Prometheus Operator's CRDs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- scraper.yaml
- service-monitor.yaml
- alerts.yaml
# Grafana's sidecar loads each ConfigMap that has this label.
configMapGenerator:
- name: appwrapper-dashboard
  namespace: appwrapper-system
  files: [dashboard.json]
  options:
    disableNameSuffixHash: true
    labels: {grafana_dashboard: "1"}
components:
- ../../version
