{{/* Generated from config/ by `make generate`. */}}
{{- if .Values.overlays.multikueueManager }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: appwrapper-workers-role
  namespace: {{ .Values.kueue.namespace | toJson }}
  labels:
    app.kubernetes.io/version: 0.3.0
rules:
- apiGroups:
  - ''
  resources:
  - secrets
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: appwrapper-workers-rolebinding
  namespace: {{ .Values.kueue.namespace | toJson }}
  labels:
    app.kubernetes.io/version: 0.3.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: appwrapper-workers-role
subjects:
- kind: ServiceAccount
  name: appwrapper-controller-manager
  namespace: "{{ .Release.Namespace }}"
{{- end }}
