apiVersion: v1
kind: ServiceAccount
metadata:
  name: appwrapper-multikueue
  namespace: appwrapper-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: appwrapper-multikueue-role
rules:
- apiGroups: [workload.codeflare.dev]
  resources: [appwrappers]
  verbs: [get, list, watch, create, delete]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [get, list, watch, create, update, delete]
# The webhook takes an AppWrapper for a manager's copy only if its creator may patch this.
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads/status]
  verbs: [get, patch, update]
# The webhook lets this account wrap only what it may create itself.
- apiGroups: [""]
  resources: [services, configmaps, persistentvolumeclaims]
  verbs: [create]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaimtemplates]
  verbs: [create]
- apiGroups: [resource.nvidia.com]
  resources: [computedomains]
  verbs: [create]
# `make generate` writes the rest of this role from the modules in kueue_appwrapper.
- apiGroups: [""]
  resources: [pods, podtemplates, replicationcontrollers]
  verbs: [get, list, watch, create, delete]
- apiGroups: [apps]
  resources: [deployments, replicasets, statefulsets]
  verbs: [get, list, watch, create, delete]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, delete]
- apiGroups: [batch.volcano.sh]
  resources: [jobs]
  verbs: [get, list, watch, create, delete]
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [get, list, watch, create, delete]
- apiGroups: [kubeflow.org]
  resources: [jaxjobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs, mpijobs]
  verbs: [get, list, watch, create, delete]
- apiGroups: [leaderworkerset.x-k8s.io]
  resources: [leaderworkersets]
  verbs: [get, list, watch, create, delete]
- apiGroups: [ray.io]
  resources: [rayclusters, rayjobs, rayservices]
  verbs: [get, list, watch, create, delete]
- apiGroups: [sparkoperator.k8s.io]
  resources: [sparkapplications]
  verbs: [get, list, watch, create, delete]
- apiGroups: [trainer.kubeflow.org]
  resources: [trainjobs]
  verbs: [get, list, watch, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: appwrapper-multikueue-rolebinding
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: appwrapper-multikueue-role
subjects:
- kind: ServiceAccount
  name: appwrapper-multikueue
  namespace: appwrapper-system
