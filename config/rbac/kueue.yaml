# Kueue reads a Job's or Pod's AppWrapper to learn that it is queued already.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: appwrapper-kueue-role
rules:
- apiGroups: [workload.codeflare.dev]
  resources: [appwrappers]
  verbs: [get, list, watch]
# On a MultiKueue manager, it copies the status from the worker.
- apiGroups: [workload.codeflare.dev]
  resources: [appwrappers/status]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: appwrapper-kueue-rolebinding
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: appwrapper-kueue-role
subjects:
- kind: ServiceAccount
  name: kueue-controller-manager
  namespace: kueue-system
