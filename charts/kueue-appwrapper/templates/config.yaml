{{/* Generated from config/ by `make generate`. */}}
{{- if .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: appwrapper-operator-config
  namespace: "{{ .Release.Namespace }}"
data:
  config.yaml: {{ .Values.config | toYaml | toJson }}
{{- end }}
