# Collects the rules of every ClusterRole with this label, so admins can add kinds to wrap.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: appwrapper-extra-kinds-role
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      workload.codeflare.dev/aggregate-to-operator: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: appwrapper-extra-kinds-rolebinding
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: appwrapper-extra-kinds-role
subjects:
- kind: ServiceAccount
  name: appwrapper-controller-manager
  namespace: appwrapper-system
