# Prometheus scrapes as this account, which may read nothing but metrics. OpenShift does not let a
# ServiceMonitor use Prometheus's own token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: appwrapper-metrics-scraper
  namespace: appwrapper-system
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: appwrapper-metrics-token
  namespace: appwrapper-system
  annotations:
    kubernetes.io/service-account.name: appwrapper-metrics-scraper
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: appwrapper-metrics-scraper-rolebinding
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: appwrapper-metrics-reader
subjects:
- kind: ServiceAccount
  name: appwrapper-metrics-scraper
  namespace: appwrapper-system
