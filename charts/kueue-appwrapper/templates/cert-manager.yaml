{{/* Generated from config/ by `make generate`. */}}
{{- if .Values.certManager.enabled }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: appwrapper-issuer
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: appwrapper-certificate
  namespace: "{{ .Release.Namespace }}"
  labels:
    app.kubernetes.io/version: 0.3.0
spec:
  secretName: appwrapper-issued-cert
  dnsNames:
  - "appwrapper-webhook-service.{{ .Release.Namespace }}.svc"
  issuerRef:
    kind: Issuer
    name: appwrapper-issuer
  privateKey:
    rotationPolicy: Never
  commonName: appwrapper
{{- end }}
