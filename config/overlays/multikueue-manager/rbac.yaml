apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: appwrapper-workers-role
  namespace: kueue-system
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: appwrapper-workers-rolebinding
  namespace: kueue-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: appwrapper-workers-role
subjects:
- kind: ServiceAccount
  name: appwrapper-controller-manager
  namespace: appwrapper-system
