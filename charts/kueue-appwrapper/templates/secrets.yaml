{{/* Generated from config/ by `make generate`. */}}
{{- if .Values.overlays.secrets }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: appwrapper-secrets-role
  labels:
    app.kubernetes.io/version: 0.3.0
rules:
- apiGroups:
  - ''
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: appwrapper-secrets-rolebinding
  labels:
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: appwrapper-secrets-role
subjects:
- kind: ServiceAccount
  name: appwrapper-controller-manager
  namespace: "{{ .Release.Namespace }}"
{{- end }}
